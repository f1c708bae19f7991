"""Runs a team's real clients, each through a rehit of its own, against one simulated provider."""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import httpx2

from e2e.clients import Client
from e2e.programs import rehit_serve
from e2e.teammates import Teammate, team_in
from rehit.prompt import Json
from rehit.providers.prices import cost_of
from rehit.providers.rulebook import Rulebook
from rehit.providers.rules import CacheRules
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.simulator.provider import SimulatedResponse, Simulator
from rehit.simulator.script import Answer
from rehit.simulator.server import serving_in_thread
from rehit.simulator.signatures import drop_unbound
from rehit.steps import Request
from rehit.wire import model_of, wire_for

SHARE = ("--share", "--rewrite-signed")
SHARE_PATHS = ("--share-paths", "--rewrite-signed")
REPLY = "All done."
CALLS_A_PROMPT = 2
# Claude Code sends its default model a system message in mid-conversation, so that model takes one.
RULEBOOK = Rulebook([{"models": ["claude-opus-5-6"], "system_messages": True}])


class Billed(NamedTuple):
    teammate: str
    request: Request
    response: SimulatedResponse

    @property
    def rules(self) -> CacheRules:
        request = self.request
        return RULEBOOK.rules_for(request.upstream, request.wire, model_of(request.wire, request.path, request.body))

    @property
    def loses_reasoning(self) -> bool:
        """With `drop_block`, a broken prefix gives no error."""
        return self.request.wire == "anthropic" and bool(drop_unbound(json.loads(self.request.body), self.rules))


class Provider(Simulator):
    """Calls the client's shell tool while `calls_left` lasts, and keeps every bill."""

    def __init__(self, client: Client) -> None:
        super().__init__(RULEBOOK, script=self._next_step)
        self._call = client.call
        self.teammate, self.calls_left = "", 0
        self.bills: list[Billed] = []

    def respond(self, request: Request, now: float, method: str = "POST") -> SimulatedResponse:
        response = super().respond(request, now, method)
        self.bills.append(Billed(self.teammate, request, response))
        return response

    def first_hit_rate(self, teammate: str) -> float:
        bills = (bill for bill in self.bills if bill.teammate == teammate)
        usage = next(bill.response.usage for bill in bills if _has_tools(json.loads(bill.request.body)))
        return usage.cache_read_tokens / usage.input_tokens

    def input_cost(self) -> float:
        return sum(cost_of(bill.response.usage, bill.rules, time.time()).input for bill in self.bills)

    def _next_step(self, body: Json) -> Answer:
        if not self.calls_left or not _has_tools(body):
            return Answer(REPLY)
        self.calls_left -= 1
        return Answer(calls=[self._call])


@dataclass
class Day:
    team: list[Teammate]
    provider: Provider
    direct: Provider
    """Gets a copy of each request as the client sent it."""
    outputs: list[str] = field(default_factory=list)


def work(client: Client, folder: Path, flags: Sequence[str] = ()) -> Day:
    """Each teammate gives one prompt, then resumes with another through a new rehit whose store is empty."""
    day = Day(team_in(folder), Provider(client), Provider(client))
    with serving_in_thread(day.provider) as provider_url:
        for teammate in day.team:
            teammate.clone(client)
            day.provider.teammate = day.direct.teammate = teammate.name
            for resume, prompt in enumerate((teammate.task, "Now sum up what you found.")):
                day.provider.calls_left = CALLS_A_PROMPT
                home = folder / f"rehit-{teammate.name}-{resume}"
                with (
                    rehit_serve(home, f"--upstream={client.profile}={provider_url}", *flags) as rehit,
                    _copying(rehit.url, day.direct) as url,
                ):
                    day.outputs.append(teammate.ask(client, url, prompt, resume=bool(resume)))
    return day


def _has_tools(body: Json) -> bool:
    """Side requests, such as for a title, have none."""
    return bool(body.get("tools") or any("tools" in item for item in body.get("input", ())))


@contextmanager
def _copying(target: str, direct: Provider) -> Iterator[str]:
    """Relay to `target`, and bill the same request at `direct`, so that the two bills are for identical traffic."""

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            headers = {name.lower(): value for name, value in self.headers.items() if name.lower() != "host"}
            path, _, query = self.path.partition("?")
            if wire := wire_for(path):
                direct.respond(Request(NATIVE_UPSTREAMS[wire], wire, path, headers, body, query), time.time())
            reply = httpx2.post(target + self.path, content=body, headers=headers, trust_env=False, timeout=60)
            self.send_response_only(reply.status_code)
            self.send_header("content-type", reply.headers["content-type"])
            self.send_header("content-length", str(len(reply.content)))
            self.end_headers()
            self.wfile.write(reply.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
