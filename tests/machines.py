"""One coding agent's requests, as they come from three machines."""

import json
from typing import NamedTuple

from planned import START, request_in
from simulated import prose

from rehit.engine import Engine
from rehit.policy import Policy
from rehit.providers.rulebook import Rulebook
from rehit.simulator.accounts import NATIVE_UPSTREAMS
from rehit.steps import Reply, Request
from rehit.store.memory import MemoryStore
from rehit.wire import wire_for
from rehit.wire.edits import restore

RULES = prose("refunds", 500)
RULEBOOK = Rulebook()


class Machine(NamedTuple):
    home: str
    checkout: str
    packages: str
    temporary: str
    os: str
    shell: str
    branch: str
    separator: str = "/"

    def join(self, *parts):
        return self.separator.join(parts)


LINUX = Machine("/home/user", "/home/user/shop", "/usr/lib", "/tmp", "linux", "bash", "main")
MAC = Machine(
    "/Users/Dév Two", "/Volumes/big disk/my shop", "/opt/homebrew/lib", "/var/folders/x1/T", "darwin", "zsh", "fix"
)
WINDOWS = Machine(
    r"C:\Users\개발", r"D:\src\shop", r"C:\Program Files\nodejs", r"C:\Temp", "win32", "pwsh", "ci/7", "\\"
)
TEAM = (LINUX, MAC, WINDOWS)


def environment(machine):
    return f"Working directory: {machine.checkout}\nPlatform: {machine.os}\nCurrent branch: {machine.branch}"


def system_on(machine):
    join = machine.join
    return (
        f"You write code.\n{environment(machine)}\n"
        f"- Manual: {join(machine.packages, 'node_modules', 'agent', 'README.md')}\n"
        f"Keep notes in `{join(machine.home, '.agent', 'notes')}` as you go.\n"
        f"Instructions from: {join(machine.checkout, 'AGENTS.md')}\n{RULES}\n"
        f"<location>{join(machine.checkout, '.agents', 'skills', 'release', 'SKILL.md')}</location>"
    )


def tools_on(machine, wire):
    words = f"Runs a command. OS: {machine.os}, Shell: {machine.shell}\n"
    words += f"Use `{machine.join(machine.temporary, 'agent')}` for temporary files."
    tool, schema = {"name": "run", "description": words}, {"type": "object"}
    return {
        "anthropic": [{**tool, "input_schema": schema}],
        "chat": [{"type": "function", "function": {**tool, "parameters": schema}}],
        "responses": [{"type": "function", **tool, "parameters": schema}],
        "gemini": [{"functionDeclarations": [{**tool, "parameters": schema}]}],
    }[wire]


def request_on(machine, wire, lines=("Fix the build.",), **fields):
    return request_in(wire, system_on(machine), lines, tools=tools_on(machine, wire), **fields)


def shared(request, upstream=None, headers=None, **policy):
    """Return what a new rehit sends, having checked that the caller's request can be rebuilt from it."""
    path, body = request
    wire, original, sent = wire_for(path), json.dumps(body).encode(), []
    engine = Engine(Policy(**{"share_paths": True, "rewrite_signed": True} | policy), RULEBOOK, b"secret")
    exchange = engine.exchange(
        Request(upstream or NATIVE_UPSTREAMS[wire], wire, path, headers or {}, original), lambda: START
    )
    exchange.run(MemoryStore(), lambda changed: sent.append(changed or original) or Reply(200, b""))
    assert exchange.restraint != "failed"
    assert json.loads(restore(sent[0], exchange.edits)) == body
    return json.loads(sent[0])
