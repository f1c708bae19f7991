import json
import os
import stat
from io import FileIO

import pytest
from conversing import instructions
from proxy_rig import ask, proxied, request, response
from simulated import claude, user
from typer.testing import CliRunner

from rehit.cli import app
from rehit.errors import UserError
from rehit.prompt import Usage
from rehit.proxy import capture
from rehit.replay.log import read_log
from rehit.wire.counts import counts_of
from rehit.wire.usage import usage_of

BODY = claude(user("안녕하세요"), system=instructions())[1]


async def captured(tmp_path, keys=("secret-one",), reply=None):
    file = tmp_path / "capture.jsonl"
    async with proxied(tmp_path / "data", capture=file) as (provider, url):
        provider.reply = reply or provider.reply
        for key in keys:
            headers = [("x-api-key", key), ("Cookie", "secret-cookie"), ("Anthropic-Beta", "some-beta")]
            answer = await ask(url, request("/v1/messages?key=secret-q", json.dumps(BODY, indent=1).encode(), headers))
            assert reply or answer.status == 200
    return file, provider


async def test_log_has_the_callers_request_its_usage_and_no_credential(tmp_path):
    file, provider = await captured(tmp_path, ["secret-one", "secret-two", "secret-one"])
    lines = [json.loads(line) for line in file.read_bytes().splitlines()]
    assert provider.requests[-1].json() != BODY == lines[-1]["body"]
    assert usage_of("anthropic", lines[0]["usage"]) == Usage(43, 40, 0, 0, 5)
    assert lines[0]["headers"] == {"anthropic-beta": "some-beta"} and b"secret" not in file.read_bytes()
    assert lines[0]["scope"] == lines[2]["scope"] != lines[1]["scope"]
    assert json.loads(CliRunner().invoke(app, ["replay", str(file), "--json"]).stdout)["requests"] == 3


async def test_failed_request_is_left_out(tmp_path):
    file, _ = await captured(tmp_path, reply=response(b"{}", "429 Too Many Requests"))
    assert file.read_bytes() == b""


@pytest.mark.skipif(os.name == "nt", reason="modes are POSIX")
@pytest.mark.parametrize(("cut", "kept"), [(0, 2), (1, 2), (30, 1)])
async def test_existing_file_becomes_private_and_stays_readable(tmp_path, cut, kept):
    file, _ = await captured(tmp_path, ["one", "two"])
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    os.truncate(file, file.stat().st_size - cut)
    file.chmod(0o666)
    await captured(tmp_path)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert len(list(read_log(file))) == kept + 1


async def test_full_disk_costs_whole_lines_and_no_request(tmp_path, monkeypatch, caplog):
    class Filling(FileIO):
        def write(self, data):
            if not (room := 50_000 - os.fstat(self.fileno()).st_size):
                raise OSError(28, "No space left on device")
            return super().write(data[:room])

    monkeypatch.setattr(capture, "FileIO", Filling)
    file, _ = await captured(tmp_path, ["one"] * 4)
    assert len(list(read_log(file))) == 1
    assert caplog.text.count("No space left") == 1 and "3 requests are missing" in caplog.text


@pytest.mark.parametrize(
    ("name", "cause"), [("notes.txt", "other than JSON"), ("no/such.jsonl", "No such file"), ("log.gz", "plain")]
)
def test_unusable_file_is_refused_and_left_as_it_was(tmp_path, name, cause):
    (tmp_path / "notes.txt").write_text("My notes")
    with pytest.raises(UserError, match=cause):
        capture.Capture(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["My notes"]


@pytest.mark.parametrize("wire", ["anthropic", "chat", "responses", "gemini"])
def test_usage_reads_back_as_it_was(wire):
    usage = Usage(100, 60, 0, 0, 7) if wire == "gemini" else Usage(100, 60, 30, 20, 7)
    assert usage_of(wire, counts_of(wire, usage)) == usage
