"""Recognises the client in a command, and points it at the proxy."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from rehit.errors import UserError
from rehit.run import claude_code, codex, hooked, scripts
from rehit.run.launch import Launch
from rehit.run.routes import Routes


class Client(NamedTuple):
    name: str
    program: str
    packages: tuple[str, ...]
    prepare: Callable[[Launch, Routes], None]


_PI_PACKAGES = ("@earendil-works/pi-coding-agent", "@mariozechner/pi-coding-agent")
CLIENTS = (
    Client("Claude Code", "claude", ("@anthropic-ai/claude-code",), claude_code.prepare),
    Client("Codex", "codex", ("@openai/codex",), codex.prepare),
    Client("Gemini CLI", "gemini", ("@google/gemini-cli",), hooked.prepare_gemini_cli),
    Client("OpenCode", "opencode", ("opencode-ai",), hooked.prepare_opencode),
    Client("Pi", "pi", _PI_PACKAGES, hooked.prepare_pi),
)
_SCRIPT = Client("The command", "", (), scripts.prepare)

_LAUNCHERS = {"npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun", "node"}
_LAUNCHER_COMMANDS = {"exec", "dlx", "x"}
_LAUNCHER_OPTIONS_WITH_VALUES = {"-p", "--package", "--prefix", "--registry", "--cache", "-w", "--workspace"}


def launch_of(command: Sequence[str], environment: Mapping[str, str], routes: Routes) -> Launch:
    """A client that cannot be redirected safely still runs, direct, and a note says why."""
    client, start = recognise(command)
    launch = Launch([*command], {**environment}, start)
    try:
        client.prepare(launch, routes)
    except UserError as error:
        launch = Launch([*command], {**environment})
        launch.leave_direct(client.name, f"{error}.")
    _bypass_http_proxy(launch.environment)
    return launch


def recognise(command: Sequence[str]) -> tuple[Client, int]:
    """Return the client, and the index at which its own arguments begin."""
    launcher = _program_of(command[0])
    index = _launched(command) if launcher in _LAUNCHERS else 0
    word = command[index].replace("\\", "/") if index < len(command) else ""
    for client in CLIENTS:
        is_package = any(re.search(rf"(?:^|/|:){re.escape(name)}(?:@|/|$)", word) for name in client.packages)
        if is_package or _program_of(word) == client.program:
            separated = launcher == "npm" and list(command[index + 1 : index + 2]) == ["--"]
            return client, index + 1 + separated
    return _SCRIPT, 1


def _launched(command: Sequence[str]) -> int:
    index = 1
    while index < len(command) and (command[index].startswith("-") or command[index] in _LAUNCHER_COMMANDS):
        index += 2 if command[index] in _LAUNCHER_OPTIONS_WITH_VALUES else 1
    return index


def _program_of(word: str) -> str:
    return re.sub(r"\.(?:exe|cmd|bat|ps1)$", "", re.split(r"[\\/]", word)[-1].lower())


def _bypass_http_proxy(environment: dict[str, str]) -> None:
    """An HTTP proxy cannot reach our loopback port, and would see the keys in the clear."""
    if any(re.fullmatch(r"(?:https?|all)_proxy", name, re.IGNORECASE) for name in environment):
        others = environment.get("no_proxy") or environment.get("NO_PROXY", "")
        if others != "*":
            environment["no_proxy"] = environment["NO_PROXY"] = f"{others},127.0.0.1".lstrip(",")
