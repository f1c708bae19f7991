import asyncio
import json
from urllib.parse import urlsplit

import pytest
from msgspec.structs import replace
from proxy_rig import config_for
from wrapping import EVERY_WAY, REPLY

import rehit
from rehit.proxy import running
from rehit.simulator import serving


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("REHIT_DATA_DIR", str(tmp_path / "data"))


async def ask(sdk, client, name="Ann"):
    asking = sdk.ask(client, name)
    assert await (asking if sdk.is_async else asyncio.to_thread(asyncio.run, asking)) == REPLY


@pytest.mark.parametrize("sdk", EVERY_WAY, ids=str)
async def test_edits_restarts_and_the_loss_of_the_gateway_go_unseen(tmp_path, sdk):
    received, stats = [], tmp_path / "stats.jsonl"
    async with serving(received=received) as provider:
        config = config_for(provider, tmp_path / "data", sdk.profile, "observe")
        for name in ("Ann", "Bob"):
            await ask(sdk, sdk.client(provider), name)
        async with running(config) as url:
            client, port = rehit.wrap(sdk.client(url), dedup={"stats": stats}), urlsplit(url).port
            for name in ("Ann", "Ann", "Bob"):
                await ask(sdk, client, name)
        async with running(replace(config, port=port)):
            await asyncio.sleep(0.01)
            await ask(sdk, client)
            await ask(sdk, client)
    async with serving(received=received, port=port):
        await ask(sdk, client)
        await ask(sdk, client)
    ann, bob, *sent = [request.body for request in received]
    assert sent.pop(5).startswith(b"rehit-dedup/1")  # The provider that took the gateway's place refused it.
    assert sent == [ann, ann, bob, ann, ann, ann, ann]
    reasons = [json.loads(line)["reason"] for line in stats.read_text().splitlines()]
    assert reasons == ["new", "unchanged", "edited", "resent", "unchanged", "no-gateway", "no-gateway"]
    assert rehit.stats(client).requests == 7


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dedup": {"force_on_change": False}}, "stale prompt"),
        ({"dedup": {"force_interval": -1}}, "force_interval"),
        ({"dedup": {"interval": 3}}, "unknown key 'interval'"),
        ({"dedup": "yes"}, "expected True"),
        ({"dedup": True, "mode": "mark"}, "set mode there"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(options, cause):
    with pytest.raises(rehit.UserError, match=cause):
        rehit.wrap(EVERY_WAY[0].client("http://127.0.0.1:1"), **options)
