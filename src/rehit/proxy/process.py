"""The proxy as a process of its own: its event loop, signals, limits and log."""

import asyncio
import ctypes
import gc
import logging
import signal
import sys
from contextlib import closing, suppress

from rehit.config import Config
from rehit.proxy.access import OWN_PREFIX, is_loopback
from rehit.proxy.logs import BackgroundHandler, log
from rehit.proxy.server import running

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

_OPEN_FILES = 65_536
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # At the usual 700, a long history sets off several in one request.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def serve_until_stopped(config: Config) -> None:
    allow_many_connections()
    _reuse_large_buffers()
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # No line shows them.
    with closing(BackgroundHandler()) as handler:
        log.addHandler(handler)
        log.setLevel(logging.WARNING if config.quiet else logging.INFO)
        with suppress(asyncio.CancelledError):
            run(_serve(config))


def allow_many_connections() -> None:
    """Each open call takes two descriptors, and the usual soft limit is 1,024 or less."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _reuse_large_buffers() -> None:
    """glibc hands freed buffers back to the kernel, and faulting them in again doubles the cost of relaying 1 MB."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_TRIM_THRESHOLD, 32 * 2**20)
        mallopt(_M_MMAP_THRESHOLD, 8 * 2**20)


async def _serve(config: Config) -> None:
    stopping = _stop_on_signals()
    async with running(config) as url:
        gc.freeze()  # Otherwise every full collection walks the price tables, in the middle of some request.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        _announce(config, url)
        await stopping.wait()


def _stop_on_signals() -> asyncio.Event:
    """The first signal starts the drain, and a second one cuts it short."""
    stopping = asyncio.Event()
    loop, task = asyncio.get_running_loop(), asyncio.current_task()

    def stop() -> None:
        if stopping.is_set() and task:
            task.cancel()
        stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        if sys.platform == "win32":
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
        else:
            loop.add_signal_handler(number, stop)
    return stopping


def _announce(config: Config, url: str) -> None:
    lines = [f"rehit is listening on {url} (mode {config.policy.mode})"]
    lines += [f"  {url}/{upstream.name} -> {upstream.url}" for upstream in config.upstreams]
    lines += [f"  dashboard at {url}{OWN_PREFIX}"]
    lines += [f"  data in {config.data_dir}", *([f"  settings from {config.file}"] if config.file else [])]
    print("\n".join(lines), flush=True)
    if not is_loopback(config.host) and not config.client_token:
        log.warning("bound to %s without --client-token: anyone who can reach it can use its upstreams", config.host)
