"""`label=`, which reaches a ledger and never a provider."""

import asyncio

import pytest
from proxy_rig import config_for, ledger_rows
from wrapping import PLAIN, claude_fields

import rehit
from rehit.proxy import running
from rehit.simulator import serving_in_thread

CLAUDE = PLAIN[0]


@pytest.mark.parametrize("mode", ["optimize", "observe"])
def test_label_is_recorded_and_a_header_overrides_it(tmp_path, mode):
    received = []
    with serving_in_thread(received=received) as url:
        client = rehit.wrap(CLAUDE.client(url), profile="anthropic", mode=mode, store=tmp_path, label="결제")
        client.messages.create(**claude_fields())
        client.messages.create(**claude_fields(), extra_headers={"X-Rehit-Label": "search"})
    assert [row["label"] for row in ledger_rows(tmp_path)] == ["결제", "search"]
    assert [request.headers.get("x-rehit-label") for request in received] == [None, None]


async def test_with_dedup_the_gateway_records_the_label(tmp_path):
    received = []
    with serving_in_thread(received=received) as url:
        async with running(config_for(url, tmp_path)) as gateway:
            client = rehit.wrap(CLAUDE.client(gateway), dedup=True, label="결제")
            for _ in range(2):
                await asyncio.to_thread(client.messages.create, **claude_fields())
    assert [row["label"] for row in ledger_rows(tmp_path)] == ["결제"] * 2
    assert [request.headers.get("x-rehit-label") for request in received] == [None, None]


@pytest.mark.parametrize("label", [7, "a\nb", "x" * 65])
def test_bad_label_is_refused(label):
    with pytest.raises(rehit.UserError, match="label: expected"):
        rehit.wrap(CLAUDE.client("http://127.0.0.1"), label=label)
