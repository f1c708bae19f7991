"""Real `rehit serve` processes on a real Redis server, ahead of the simulated provider."""

import asyncio
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle

import anthropic
import httpx2
import pytest
import trustme
from conversing import Result, Talk, instructions
from shop import RULES, bursts_of_turns
from simulated import claude, user

import rehit
from benchmarks.careless import APPS, SETUPS, entries
from e2e.programs import free_port, rehit_serve, running
from e2e.redis_server import PASSWORD, redis_server
from rehit.policy import Policy
from rehit.replay import replay
from rehit.simulator import serving_in_thread
from rehit.simulator.signatures import BINDING_BETA

pytestmark = pytest.mark.isolated

KEY = "dummy-provider-key"
SECRET = "dummy-secret-of-thirty-two-characters"
TIMERS_LOOK = 0.7
"""Seconds in which every replica has looked for pings that are due."""
DOWN, BACK = "Traffic goes on", "the shared store is back"


class RoundRobin:
    """A load balancer, in the shape of a `conversing.World`."""

    def __init__(self, proxies, provider):
        self.proxies, self._provider = proxies, provider
        self._urls, self._client = cycle([each.url for each in proxies]), httpx2.Client(trust_env=False, timeout=30)

    def post(self, path, body, key=KEY, direct=False):
        headers = {"x-api-key": key, "anthropic-beta": BINDING_BETA, "content-type": "application/json"}
        return self._client.post(
            (self._provider.url if direct else next(self._urls)) + path, content=body, headers=headers
        )

    def send(self, path, body, key=KEY, direct=False):
        before = len(self._provider.received)
        response = self.post(path, json.dumps(body).encode(), key, direct)
        return Result(response.status_code, response.content, [each.body for each in self._provider.received[before:]])

    def wait_for_log(self, words, times=1):
        for proxy in self.proxies:
            proxy.program.wait_until(lambda: proxy.program.output().count(words) >= times)  # noqa: B023

    def output(self):
        return "".join(proxy.program.output() for proxy in self.proxies)


class Site:
    """A provider, and the programs that a test starts around it."""

    def __init__(self, folder, stack, **options):
        self._folder, self._stack, self.received = folder, stack, []
        self.url = stack.enter_context(serving_in_thread(received=self.received, **options))

    def redis(self, *flags, port=0):
        return self._stack.enter_context(redis_server(self._folder / "redis", *flags, port=port))

    def replicas(self, name, count, *flags, environment=None, upstream="anthropic"):
        def start(number):
            home = self._folder / f"{name}-{number}"
            return self._stack.enter_context(
                rehit_serve(home, f"--upstream={upstream}={self.url}", *flags, environment=environment or {})
            )

        with ThreadPoolExecutor() as pool:
            return RoundRobin(list(pool.map(start, range(count))), self)


@contextmanager
def site_in(folder, **options):
    with ExitStack() as stack:
        yield Site(folder, stack, **options)


def report_of(fleet):
    for proxy in fleet.proxies:
        proxy.program.stop()
    folders = [f"--data-dir={proxy.data_dir}" for proxy in fleet.proxies]
    command = [sys.executable, "-m", "rehit", "report", "--json", "--no-transcripts", *folders]
    return json.loads(subprocess.check_output(command, env={"HOME": str(fleet.proxies[0].data_dir)}))


def greeting(customer):
    """Only a comparison of two requests shows that the customer varies."""
    return claude(user(f"I am {customer}"), system=f"Customer: {customer}\n{RULES}")


def learns_together(fleet, key):
    """Whether the second replica moves what it has seen only once."""
    results = [fleet.send(*greeting(name), key) for name in ("Ann", "Bo")]
    assert [each.status for each in results] == [200, 200]
    return results[1].moved


def bound_talk(fleet, customer):
    talk = Talk(fleet, key=KEY, system=instructions(time.time(), customer))
    assert talk.say().moved
    assert talk.fork().say(direct=True).status == 400
    return talk


def is_never_refused(talk, turns):
    results = [talk.say(f"And then, {len(talk.history)}?") for _ in range(turns)]
    return all(each.is_whole and len(each.sent) == 1 for each in results)


def test_three_cost_what_one_does_and_leave_no_text_in_the_server(tmp_path):
    """Each fleet has a key of its own, and so a cache of its own."""
    logs = [entries(app, SETUPS[0])[:90] for app in APPS if app.name in ("companion", "dispatch")]
    with site_in(tmp_path) as site:
        server = site.redis()
        fleets = {
            "one": site.replicas("one", 1),
            "three": site.replicas("three", 3, f"--store={server.url}", environment={"REHIT_STORE_SECRET": SECRET}),
            "apart": site.replicas("apart", 3),
        }
        for entry in (entry for log in logs for entry in log):
            for name, fleet in fleets.items():
                assert fleet.post(entry.path, entry.body, f"{KEY}-{name}").status_code == 200
        reports = {name: report_of(fleet) for name, fleet in fleets.items()}
        contents = server.contents()
        assert contents and all(server.client.ttl(key) != -1 for key in contents)

    costs = {name: report["cost"] for name, report in reports.items()}
    assert [report["requests"] for report in reports.values()] == [180] * 3
    assert reports["three"]["input_tokens"] == pytest.approx(reports["one"]["input_tokens"], rel=0.01)
    assert costs["three"] <= 1.02 * costs["one"] < costs["apart"]
    stored = b"".join([*contents, *contents.values()])
    words = {word for log in logs for entry in log for word in entry.body.split() if len(word) >= 7}
    assert [word for word in (*words, KEY.encode(), SECRET.encode(), b"rehit:secret") if word in stored] == []
    assert PASSWORD not in fleets["three"].output()


def test_signed_conversation_outlives_a_hung_flushed_full_killed_and_restarted_server(tmp_path):
    with site_in(tmp_path) as site:
        server = site.redis()
        fleet = site.replicas("replica", 3, f"--store={server.url}", "--rewrite-signed")
        talk = bound_talk(fleet, "Ada")
        assert is_never_refused(talk, 6)
        assert not any(word in key + value for key, value in server.contents().items() for word in (b"Ada", b"parcel"))

        with server.paused():
            assert is_never_refused(talk, 4)
            assert not learns_together(fleet, "while-hung")
            assert fleet.output().count("does not answer in time") == 3
        fleet.wait_for_log(BACK)
        assert learns_together(fleet, "after-the-hang")

        server.client.flushall()
        assert is_never_refused(talk, 4)
        assert learns_together(fleet, "after-the-flush")

        server.client.config_set("maxmemory", 1)
        newcomer = site.replicas("newcomer", 1, f"--store={server.url}", "--rewrite-signed")
        talk.world = newcomer
        assert is_never_refused(talk, 1)
        newcomer.wait_for_log("is full")
        talk.world = fleet

        server.kill()
        assert is_never_refused(talk, 4)
        assert is_never_refused(Talk(fleet, key=KEY, system=instructions(time.time(), "Eve")), 4)
        site.redis(port=server.port)
        fleet.wait_for_log(BACK, 2)
        assert is_never_refused(talk, 3)
        assert is_never_refused(bound_talk(fleet, "Zoe"), 3)

    assert PASSWORD not in fleet.output() and "Traceback" not in fleet.output()


def test_server_that_is_killed_under_parallel_traffic_fails_no_request(tmp_path):
    with site_in(tmp_path) as site, ThreadPoolExecutor(12) as pool:
        server = site.redis()
        fleet = site.replicas("replica", 3, f"--store={server.url}")

        def ask(number):
            if number == 60:
                server.kill()
            path, body = greeting(f"Customer {number}")
            return fleet.post(path, json.dumps(body).encode()).status_code

        assert set(pool.map(ask, range(150))) == {200}
        fleet.wait_for_log(DOWN)

    assert len(site.received) == 150


def test_three_send_the_pings_that_one_engine_would(tmp_path):
    """All three hold a request of the conversation as it pauses. They read the time from a file."""
    clock, expected, log = tmp_path / "clock", [], bursts_of_turns()
    (tmp_path / "sitecustomize.py").write_text(
        f"import pathlib, time\ntime.time = lambda: float(pathlib.Path({str(clock)!r}).read_text())"
    )

    def set_clock(now):
        clock.with_suffix(".new").write_text(repr(now))
        clock.with_suffix(".new").replace(clock)

    assert replay(log, Policy(keep_warm=True), emit=expected.append, delay=0).pings
    set_clock(log[0].time)
    with site_in(tmp_path, clock=lambda: float(clock.read_text())) as site:
        flags = f"--store={site.redis().url}", "--keep-warm"
        fleet = site.replicas("replica", 3, *flags, environment={"PYTHONPATH": str(tmp_path)})
        requests = {entry.time: entry for entry in log}
        for count, sent in enumerate(expected, 1):
            set_clock(sent.time)
            if entry := requests.get(sent.time):
                assert fleet.post(entry.path, entry.body).status_code == 200
                fleet.proxies[0].program.wait_until(lambda: fleet.output().count(" 200 ") >= count)  # noqa: B023
            else:
                fleet.proxies[0].program.wait_until(lambda: len(site.received) >= count)  # noqa: B023
                time.sleep(TIMERS_LOOK)

    assert [json.loads(each.body) for each in site.received] == [json.loads(each.body) for each in expected]


def test_wrapped_clients_and_rehit_run_share_with_a_proxy(tmp_path, monkeypatch):
    monkeypatch.setenv("REHIT_DATA_DIR", str(tmp_path / "library"))
    with site_in(tmp_path, port=80) as site:
        upstream = "127.0.0.1:anthropic"  # A wrapped client names an upstream by its host, and any port but 80.
        server = site.redis()
        store = f"{server.url}?decode_responses=true"  # As an application's own URL may have it.
        proxy = site.replicas("proxy", 1, f"--store={store}", "--rewrite-signed", upstream=upstream)

        def wrapped(kind):
            return rehit.wrap(kind(base_url=site.url, api_key=KEY), profile="anthropic", store=store)

        talk = bound_talk(proxy, "Ada")
        wrapped(anthropic.Anthropic).messages.create(**talk.request("And then?")[1])

        assert not proxy.send(*greeting("Ann")).moved
        asyncio.run(wrapped(anthropic.AsyncAnthropic).messages.create(**greeting("Bo")[1]))
        assert b"(see context [" in site.received[-1].body

        script = "import anthropic, json, sys; anthropic.Anthropic().messages.create(**json.loads(sys.argv[1]))"
        flags = f"--store={store}", f"--upstream={upstream}={site.url}", f"--data-dir={tmp_path / 'run'}"
        command = [sys.executable, "-m", "rehit", "run", *flags, "--", sys.executable, "-c", script]
        with running([*command, json.dumps(greeting("Cy")[1])], tmp_path / "run", {"ANTHROPIC_API_KEY": KEY}) as run:
            assert run.process.wait(60) == 0, run.output()
        assert b"(see context [" in site.received[-1].body
        assert PASSWORD not in run.output()


def test_tls_needs_a_trusted_certificate_and_each_refusal_is_named(tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "server.pem")
    trusting = f"?ssl_ca_certs={tmp_path / 'ca.pem'}"
    with site_in(tmp_path) as site:
        site.redis("--tls-port", str(port), "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no")
        fleet = site.replicas("trusting", 2, f"--store=rediss://:{PASSWORD}@127.0.0.1:{port}{trusting}")
        assert learns_together(fleet, KEY)

        for name, url, fault in [
            ("untrusting", f"rediss://:{PASSWORD}@127.0.0.1:{port}", "certificate"),
            ("misnamed", f"rediss://:{PASSWORD}@localhost:{port}{trusting}", "certificate"),
            ("mistaken", f"rediss://:not-{PASSWORD}@127.0.0.1:{port}{trusting}", "password"),
        ]:
            fleet = site.replicas(name, 1, f"--store={url}")
            assert fleet.send(*greeting("Ann")).status == 200
            fleet.wait_for_log(DOWN)
            assert fault in fleet.output() and PASSWORD not in fleet.output()
