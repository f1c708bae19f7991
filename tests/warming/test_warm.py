import asyncio
import json
import subprocess
import sys
import time

import aiohttp
import anthropic
import pytest
from proxy_rig import config_for, ledger_rows, providing
from shop import RULES, SHAPES, system
from simulated import HOUR, MARK, assistant, claude, text, user

import rehit
from rehit.proxy import running
from rehit.simulator import Simulator
from rehit.simulator.server import serving_in_thread
from rehit.wire import wire_for
from rehit.wire.watch import usage_in

PROFILES = {"anthropic": "anthropic", "gemini": "gemini"}
LAST_WEEK = time.time() - 7 * 86400


@pytest.fixture
def provider(tmp_path):
    class Provider:
        def __init__(self):
            self.received, self.ahead = [], 0

        def warm(self, *requests, profile="anthropic", **options):
            lines = [{"path": path, "body": body} for path, body in requests]
            return rehit.warm(*lines, upstream=f"{profile}={self.url}", data_dir=tmp_path, **options)

        def last_body(self):
            return json.loads(self.received[-1].body)

    made = Provider()
    with serving_in_thread(Simulator(), received=made.received, clock=lambda: time.time() + made.ahead) as made.url:
        yield made


async def post(url, request):
    headers = {"x-api-key": "dummy"}
    async with (
        aiohttp.ClientSession() as session,
        session.post(url + request[0], json=request[1], headers=headers) as got,
    ):
        assert got.status == 200
        return usage_in(wire_for(request[0]), await got.read())


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "rehit", "warm", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("shape", [name for name in SHAPES if name != "stored"])
async def test_first_real_request_through_a_fresh_proxy_reads_the_whole_prefix(provider, tmp_path, shape):
    profile = PROFILES.get(shape, "openai")
    warmed = provider.warm(SHAPES[shape](system(LAST_WEEK), "Hello"), profile=profile)

    async with running(config_for(provider.url, tmp_path, profile)) as url:
        usage = await post(url, SHAPES[shape](system(time.time()), "Where is my order?"))

    assert warmed.state == ("unconfirmed" if shape in ("gemini", "older-chat") else "written")
    assert usage.cache_read_tokens >= warmed.usage.cache_write_tokens
    assert usage.cache_read_tokens > warmed.tokens - {"gemini": 2048, "older-chat": 128}.get(shape, 1)
    assert [row["kind"] for row in ledger_rows(tmp_path)] == ["warm", "request"]


async def test_instructions_that_may_be_stored_are_warmed_where_they_stand(provider, tmp_path):
    provider.warm(SHAPES["stored"](RULES, "Hello"), profile="openai")

    async with running(config_for(provider.url, tmp_path, "openai")) as url:
        usage = await post(url, SHAPES["stored"](RULES, "Where is my order?"))

    assert usage.cache_read_tokens > 0.95 * usage.input_tokens


async def test_running_proxy_is_found_and_its_learned_slots_are_left_out(provider, tmp_path):
    def asking(name):
        return claude(user(f"I am {name}"), system=f"Customer: {name}\n{RULES}")

    async with running(config_for(provider.url, tmp_path)) as url:
        for name in ("Ann", "Bo", "Cy"):
            await post(url, asking(name))
        provider.ahead = 7200
        warmed = await asyncio.to_thread(provider.warm, asking("Ann"))
        usage = await post(url, asking("Dee"))

    assert (warmed.proxy, warmed.state) == (url, "written")
    assert usage.cache_read_tokens == warmed.usage.cache_write_tokens > 0.95 * usage.input_tokens


async def test_program_that_took_over_the_proxys_port_gets_no_key_and_no_prompt(provider, tmp_path):
    from rehit.store.opening import open_folder
    from rehit.warming.remote import ADDRESS_ROW

    async with providing() as stranger:
        store, _ = open_folder(tmp_path)
        store.save({ADDRESS_ROW: stranger.url.encode()})
        store.close()
        warmed = await asyncio.to_thread(provider.warm, claude(user("Hello"), system=RULES))

    assert (warmed.proxy, warmed.state) == ("", "written")
    assert [(each.header("x-api-key"), each.body) for each in stranger.requests] == [(None, b"")]


async def test_proxy_with_a_client_token_warms_only_for_its_holder(provider, tmp_path, monkeypatch):
    async with running(config_for(provider.url, tmp_path, client_token="sesame")):
        with pytest.raises(rehit.UserError, match="client token"):
            await asyncio.to_thread(provider.warm, claude(user("Hello"), system=RULES))
        monkeypatch.setenv("REHIT_CLIENT_TOKEN", "sesame")
        await asyncio.to_thread(provider.warm, claude(user("Hello"), system=RULES))

    assert len(provider.received) == 1
    assert "x-rehit-token" not in provider.received[0].headers


def test_wrapped_client_reads_what_a_declared_slot_leaves(provider, tmp_path):
    provider.warm(claude(user("Hello"), system=f"<who>Ann</who>\n{RULES}"), slots=["tag:who"])
    client = anthropic.Anthropic(base_url=provider.url)

    wrapped = rehit.wrap(client, profile="anthropic", slots=["tag:who"], store=tmp_path)
    usage = wrapped.messages.create(**claude(user("Hi"), system=f"<who>Bo</who>\n{RULES}")[1]).usage

    assert usage.cache_read_input_tokens > 20 * (usage.input_tokens + usage.cache_creation_input_tokens)


def test_request_keeps_the_settings_and_marks_only_the_shared_block(provider):
    settings = {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}
    turns = user("My secret"), assistant("Noted"), user("And?")
    sample = claude(*turns, system=RULES, stream=True, cache_control=HOUR, **settings)

    warmed = provider.warm(sample, headers={"anthropic-beta": "some-beta"})

    expected = claude(user("."), system=[text(RULES, cache_control=HOUR)], max_tokens=0, **settings)
    assert provider.last_body() == expected[1]
    assert provider.received[-1].headers["anthropic-beta"] == "some-beta"
    assert (warmed.lifetime, warmed.cost) == (3600, pytest.approx(warmed.estimated_cost))


def test_callers_marker_on_a_document_ends_the_prefix(provider):
    warmed = provider.warm(claude(user(text(RULES, cache_control=MARK), text("Sum it up")), system="Be brief."))

    assert warmed.usage.cache_write_tokens > 0.95 * warmed.usage.input_tokens


def test_prefix_ends_ahead_of_a_clock_that_cannot_move(provider):
    blocks = [text(RULES), text(system(LAST_WEEK))]

    provider.warm(claude(user("Hello"), system=blocks), mode="mark")

    assert provider.last_body()["system"] == [text(RULES, cache_control=MARK), blocks[1]]


def test_output_format_gets_one_token_and_responses_get_prewarm(provider):
    provider.warm(claude(user("Hello"), system=RULES, output_config={"format": {"type": "json_schema", "schema": {}}}))
    assert provider.last_body()["max_tokens"] == 1

    provider.warm(SHAPES["responses"](RULES, "Hello"), profile="openai")
    assert provider.last_body()["prompt_cache_options"] == {"mode": "explicit", "prewarm": True}


def test_second_warm_up_renews(provider):
    assert [provider.warm(claude(user("Hello"), system=RULES)).state for _ in range(2)] == ["written", "renewed"]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"system": "Be brief."}, "too short"),
        ({"system": system(LAST_WEEK), "model": "claude-opus-5-5"}, "a clock stays .*--rewrite-signed"),
        ({"system": RULES, "thinking": {"type": "enabled", "budget_tokens": 2000}}, "manual thinking"),
        ({"system": RULES, "thread": {"type": "create"}}, "keeps this conversation's history"),
    ],
)
def test_what_cannot_be_warmed_says_why_and_sends_nothing(provider, fields, why):
    with pytest.raises(rehit.UserError, match=why):
        provider.warm(claude(user("Hello"), **fields))
    assert not provider.received


def test_subscription_login_is_never_used(provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-oat01-dummy")
    with pytest.raises(rehit.UserError, match="subscription"):
        provider.warm(claude(user("Hello"), system=RULES))


def test_command_states_the_cost_without_a_key_and_writes_with_one(provider, tmp_path, monkeypatch):
    saved = json.dumps(claude(user("Hello"), system=RULES)[1], indent=2)
    (tmp_path / "request.json").write_text(saved, encoding="utf-8-sig", newline="\r\n")
    arguments = "request.json", f"--upstream=anthropic={provider.url}", f"--data-dir={tmp_path}"
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    assert "costs about $0.0" in command(*arguments, "--dry-run").stdout
    assert command(*arguments).stderr == "rehit: set ANTHROPIC_API_KEY to your key for anthropic\n"
    assert not provider.received
    monkeypatch.setenv("TEAM_KEY", "dummy")
    assert "The entry lasts until" in command(*arguments, "--key-variable=TEAM_KEY").stdout


async def test_provider_that_caches_nothing_is_reported(tmp_path):
    async with providing() as silent:
        silent.reply = silent.reply.replace(b":40", b": 0")
        request = claude(user("Hello"), system=RULES)[1]
        warmed = await asyncio.to_thread(rehit.warm, request, upstream=f"anthropic={silent.url}", data_dir=tmp_path)

    assert (warmed.state, warmed.expires_at) == ("not-cached", None)


def test_sample_needs_no_messages(provider):
    assert provider.warm(claude(system=RULES)).state == "written"
    assert provider.last_body()["messages"] == [user(".")]
