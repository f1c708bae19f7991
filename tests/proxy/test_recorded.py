import json
import lzma

import pytest
from proxy_rig import STREAM_HEAD, chunk, ledger_rows, proxied, read_message, request, response, sending

from rehit.wire import wire_for

FILES = [f"{kind}-{profile}" for kind in ("cache", "wire") for profile in ("anthropic", "openai", "gemini")]
COLUMNS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


def billed(entry):
    """The recorded usage as ledger columns, worked out apart from the code under test."""
    usage = entry.get("usage")
    if usage is None:
        return (None,) * 4
    if "promptTokenCount" in usage:
        output = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
        return usage["promptTokenCount"], usage.get("cachedContentTokenCount", 0), 0, output
    if entry["path"] == "/v1/messages":
        calls = [usage, *(call for call in usage.get("iterations") or () if call["type"] == "compaction")]
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        plain, read, written, output = (sum(call.get(name) or 0 for call in calls) for name in names)
        return plain + read + written, read, written, output
    prompt, output = (
        ("prompt_tokens", "completion_tokens") if "prompt_tokens" in usage else ("input_tokens", "output_tokens")
    )
    details = usage.get(f"{prompt}_details") or {}
    return usage[prompt], details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0, usage[output]


def as_http(content_type, body):
    if "event-stream" not in content_type:
        return response(body, headers=[("Content-Type", content_type)])
    return STREAM_HEAD + b"".join(chunk(body[at : at + 997]) for at in range(0, len(body), 997)) + chunk(b"")


@pytest.mark.parametrize("mode", ["observe", "optimize"])
@pytest.mark.parametrize("name", [*FILES, "cache-gemini-explicit"])
async def test_recorded_exchanges_pass_byte_identical_with_their_usage(workloads, tmp_path, name, mode):
    with lzma.open(workloads / "recorded" / f"{name}.jsonl.xz") as lines:
        entries = [entry for entry in map(json.loads, lines) if "response" in entry]
    async with proxied(tmp_path, profile=name.split("-")[1], mode=mode) as (provider, url), sending(url, b"") as ends:
        for entry in entries:
            sent, answer = json.dumps(entry["body"]).encode(), entry["response"]["body"].encode()
            provider.reply = as_http(entry["response"]["content_type"], answer)
            ends[1].write(request(entry["path"], sent, entry.get("headers", {}).items()))
            got = await read_message(ends[0])
            assert got.body == answer
            if mode == "observe" or (got.header("x-rehit") or "changes=none").startswith("changes=none"):
                assert provider.requests[-1].body == sent
    assert len(provider.requests) == len(entries) > 0
    rows = [tuple(row[column] for column in COLUMNS) for row in ledger_rows(tmp_path)]
    assert rows == [billed(entry) for entry in entries if wire_for(entry["path"])]
