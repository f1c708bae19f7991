"""How each contender is started: one process, with an empty environment and a fresh HOME."""

import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.overhead.machine import resident_megabytes
from benchmarks.overhead.traffic import FORMATS
from e2e.litellm_proxy import OFFLINE, is_listening, litellm_command
from e2e.programs import START_SECONDS, free_port, installed, running

DIRECT = "direct"

_SETTLE_SECONDS = 1
_SERVERS = (sys.executable, "-m", "benchmarks.overhead.servers")
_CHECKOUT = {"PYTHONPATH": str(Path(__file__).parents[2])}

Launch = tuple[Sequence[str | Path], Mapping[str, str]]


class Contender(NamedTuple):
    name: str
    url: str
    pid: int
    ready_seconds: float
    idle_megabytes: float


def _upstream(home: Path, port: int, upstream: str) -> Launch:
    return [*_SERVERS, "upstream", str(port)], _CHECKOUT


def _relay(home: Path, port: int, upstream: str) -> Launch:
    return [*_SERVERS, "relay", str(port), upstream], _CHECKOUT


def _rehit(home: Path, port: int, upstream: str) -> Launch:
    upstreams = [f"--upstream={profile}={upstream}" for profile in ("anthropic", "openai", "gemini")]
    return [sys.executable, "-m", "rehit", "serve", f"--port={port}", *upstreams], {}


def _litellm(home: Path, port: int, upstream: str) -> Launch:
    versions = {"anthropic": "", "openai": "/v1", "gemini": "/v1beta"}
    bases = {f"{each.profile}/{each.model}": upstream + versions[each.profile] for each in FORMATS.values()}
    return litellm_command(home, port, bases, enable_anthropic_prompt_caching=True), OFFLINE


def _headroom(home: Path, port: int, upstream: str) -> Launch:
    """Its default limit of 60 requests a minute is lifted, and its tokenizers are the copies that it installs."""
    apis = ("anthropic", "openai", "gemini", "cloudcode", "vertex", "bedrock")
    flags = ["--mode=cache", "--no-rate-limit", "--no-telemetry", "--no-subscription-tracking"]
    flags += [f"--{api}-api-url={upstream}" for api in apis]
    (tokenizers,) = installed("headroom/lib").glob("*/site-packages/litellm/litellm_core_utils/tokenizers")
    variables = {**OFFLINE, "HEADROOM_OFFLINE": "1", "TIKTOKEN_CACHE_DIR": str(tokenizers)}
    return [installed("headroom/bin/headroom"), "proxy", "--host=127.0.0.1", f"--port={port}", *flags], variables


PROXIES: dict[str, Callable[[Path, int, str], Launch]] = {
    "relay": _relay,
    "rehit": _rehit,
    "litellm": _litellm,
    "headroom": _headroom,
}


@contextmanager
def started(name: str, folder: Path, upstream: str = "") -> Iterator[Contender]:
    home, port = folder / name, free_port()
    command, variables = {DIRECT: _upstream, **PROXIES}[name](home, port, upstream)
    url, start = f"http://127.0.0.1:{port}", time.perf_counter()
    with running(command, home, variables) as program:
        program.wait_until(lambda: is_listening(port))
        _ask_once(url)
        ready = time.perf_counter() - start
        time.sleep(_SETTLE_SECONDS if upstream else 0)
        pid = program.process.pid
        yield Contender(name, url, pid, ready, resident_megabytes(pid))


def _ask_once(url: str) -> None:
    claude = FORMATS["anthropic"]
    request = urllib.request.Request(url + claude.path, claude.body("Be brief.", ["Hello"]), claude.headers)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=START_SECONDS).close()
