"""The real Pi with the extension, a real gateway and the simulated provider."""

import json
import threading
from contextlib import contextmanager

import pytest

from e2e.isolation import RUN_SECONDS
from e2e.programs import free_port, installed, rehit_serve
from rehit.simulator import serving_in_thread

pytestmark = pytest.mark.isolated

EXTENSION = ".pi/agent/extensions/system-prompt-dedup"
PERSONA = "\n".join(f'Trait {n}: Zoë says "{n * n}" and 你好 🦉 when asked about {n}.' for n in range(400))
CLAUDE, GPT = ("anthropic", "claude-sonnet-4-6"), ("openai", "gpt-5.5")


class Pi:
    def __init__(self, process):
        self._process = process

    def ask(self, text):
        events = self._command({"type": "prompt", "message": text}, until="agent_settled")
        reply = [event["message"] for event in events if event["type"] == "message_end"][-1]
        assert reply["stopReason"] == "stop", reply
        assert not [event for event in events if "retry" in event["type"]]

    def switch(self, provider, model):
        assert self._command({"type": "set_model", "provider": provider, "modelId": model}, "response")[-1]["success"]

    def _command(self, command, until):
        print(json.dumps(command), file=self._process.stdin, flush=True)
        events = []
        for line in self._process.stdout:
            events.append(json.loads(line))
            if events[-1]["type"] == until:
                return events
        raise AssertionError(f"Pi ended: {events[-3:]} {self._process.stderr.read()}")


@contextmanager
def pi(user, provider, model, **variables):
    command = (installed("pi/node_modules/.bin/pi"), "--mode", "rpc", "--provider", provider, "--model", model)
    with user.start(*command, variables={"PI_OFFLINE": "1", "PI_TELEMETRY": "0", **variables}) as process:
        watchdog = threading.Timer(RUN_SECONDS, process.kill)
        watchdog.start()
        try:
            yield Pi(process)
            process.communicate()
        finally:
            watchdog.cancel()
            process.kill()


def set_up(user, providers, *flags):
    user.write(".pi/agent/models.json", "\ufeff// Mine.\r\n" + json.dumps({"providers": providers}))
    user.write("project/AGENTS.md", PERSONA)
    user.rehit("pi", "install", *flags)


def reasons(user):
    return [json.loads(line)["reason"] for line in (user.home / EXTENSION / "dedup-stats.jsonl").open()]


def has_persona(request):
    return json.dumps(PERSONA)[1:-1] in json.dumps(json.loads(request.body))


def test_persona_reaches_the_provider_on_every_turn_across_switches_of_model(user):
    received = []
    with serving_in_thread(received=received) as url:
        local = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "small"}]}
        bases = {"anthropic": url, "openai": f"{url}/v1", "google": f"{url}/v1beta"}
        set_up(user, {"local": local} | {name: {"baseUrl": base} for name, base in bases.items()})
        user.write("project/rehit.toml", 'mode = "not a mode"')
        user.write("project/rehit.py", "raise SystemExit(1)")
        with pi(user, *CLAUDE) as agent:
            for model in (CLAUDE, GPT, ("local", "small"), ("google", "gemini-2.5-flash"), CLAUDE):
                agent.switch(*model)
                agent.ask("Who are you?")
                agent.ask("And then?")
    assert [request.wire for request in received[::2]] == ["anthropic", "responses", "chat", "gemini", "anthropic"]
    assert len(received) == 10 and all(map(has_persona, received))
    assert not [name for request in received for name in request.headers if "rehit" in name]
    assert reasons(user)[0] == "new" and reasons(user)[1::2] == ["unchanged"] * 5 and "resent" not in reasons(user)
    (user.project / "rehit.toml").unlink()
    (user.project / "rehit.py").unlink()
    report = json.loads(user.rehit("report", "--json"))
    assert report["requests"] == report["dedup"]["turns"] == 10


def test_restart_and_replacement_of_the_gateway_lose_nothing(user, tmp_path):
    received, port = [], free_port()
    set_up(user, {"anthropic": {"baseUrl": f"http://127.0.0.1:{port}"}}, "--gateway=none")
    with serving_in_thread(received=received) as url, pi(user, *CLAUDE) as agent:
        for run in ("first", "second"):
            with rehit_serve(tmp_path / run, f"--upstream=anthropic={url}", f"--port={port}"):
                agent.ask("Who are you?")
                agent.ask("And then?")
        with serving_in_thread(received=received, port=port):
            agent.ask("Still there?")
            agent.ask("And now?")
    assert reasons(user) == ["new", "unchanged", "resent", "unchanged", "no-gateway", "no-gateway"]
    refused = received.pop(4)
    assert refused.body.startswith(b"rehit-dedup/1")
    assert len(received) == 6 and all(map(has_persona, received))


def test_a_named_gateway_takes_the_requests_for_a_public_api(user, tmp_path):
    received = []
    with (
        serving_in_thread(received=received) as url,
        rehit_serve(tmp_path / "gateway", f"--upstream=openai={url}", "--client-token=dummy") as gateway,
    ):
        set_up(user, {}, f"--gateway={gateway.url}")
        with pi(user, *GPT, REHIT_CLIENT_TOKEN="dummy") as agent:
            agent.ask("Who are you?")
            agent.ask("And then?")
    assert reasons(user) == ["new", "unchanged"] and list(map(has_persona, received)) == [True, True]


def test_an_edit_travels_as_its_line(user):
    received = []
    user.write(
        ".pi/agent/extensions/mood.ts",
        "let n = 0; export default (pi) => { pi.on('before_provider_request', ({ payload }) => {"
        " payload.system[0].text += `\\nMood: é${++n}`; return payload; }); };",
    )
    with serving_in_thread(received=received) as url:
        set_up(user, {"anthropic": {"baseUrl": url}})
        user.write(f"{EXTENSION}/config.json", '\ufeff{\r\n"force_interval": "3", // Mine.\r\n}')
        with pi(user, *CLAUDE, REHIT_MODE="observe") as agent:
            for _ in range(3):
                agent.ask("How are you?")
    assert [json.loads(request.body)["system"][0]["text"][-2:] for request in received] == ["é1", "é2", "é3"]
    assert all(map(has_persona, received)) and reasons(user) == ["new", "edited", "forced"]
    assert json.loads((user.home / EXTENSION / "dedup-stats.jsonl").read_text().splitlines()[1])["sent"] < 400


def test_message_threads_stay_on(user):
    received = []
    with serving_in_thread(received=received) as url:
        # Pi turns threads on when the base URL holds this name.
        set_up(user, {"anthropic": {"baseUrl": f"{url}/api.anthropic.com"}})
        with pi(user, "anthropic", "claude-opus-5-5") as agent:
            agent.ask("Who are you?")
            agent.ask("And then?")
    assert [json.loads(request.body)["thread"]["type"] for request in received] == ["create", "continue"]
    assert has_persona(received[0]) and reasons(user) == ["new", "thread"]


def test_pi_goes_direct_when_its_gateway_cannot_start(user):
    received = []
    with serving_in_thread(received=received) as url:
        set_up(user, {"anthropic": {"baseUrl": url}})
        with pi(user, *CLAUDE, REHIT_MODE="not a mode") as agent:
            agent.ask("Who are you?")
            agent.ask("And then?")
    assert reasons(user) == ["no-gateway"] * 2 and all(map(has_persona, received))


def test_the_local_gateway_is_not_asked_of_an_http_proxy(user):
    received = []
    with serving_in_thread(received=received) as url:
        set_up(user, {"anthropic": {"baseUrl": url}})
        closed = f"http://127.0.0.1:{free_port()}"
        with pi(user, *CLAUDE, HTTP_PROXY=closed, NO_PROXY=url.removeprefix("http://")) as agent:
            agent.ask("Who are you?")
    assert reasons(user) == ["new"] and has_persona(received[0])
