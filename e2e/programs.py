"""Starts and stops the real programs, on loopback ports of their own and with none of the caller's environment."""

import os
import re
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2

from rehit.store.ledger_schema import LEDGER_FILE

START_SECONDS = 120
STOP_SECONDS = 30
MODEL = "SmolLM2-135M-Instruct"


def installed(path: str) -> Path:
    """Return a file that the Makefile's set-up has made."""
    found = (Path(__file__).parents[1] / os.environ.get("E2E_DIR", ".e2e") / path).resolve()
    if not found.exists():
        raise FileNotFoundError(f"{found} is missing; run `make e2e`")
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass(frozen=True)
class Program:
    process: subprocess.Popen[bytes]
    log: Path

    def output(self) -> str:
        return self.log.read_text("utf-8", errors="replace")

    def wait_until(self, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.process.args} did not start:\n{self.output()[-2000:]}")
            time.sleep(0.05)

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(STOP_SECONDS)
        finally:
            self.process.kill()


@contextmanager
def running(command: Sequence[str | Path], home: Path, environment: Mapping[str, str] = {}) -> Iterator[Program]:
    home.mkdir(parents=True, exist_ok=True)
    log = home / "output.log"
    with log.open("wb") as output:
        variables = {"HOME": str(home), **environment}
        process = subprocess.Popen(command, cwd=home, env=variables, stdout=output, stderr=subprocess.STDOUT)
    program = Program(process, log)
    try:
        yield program
    finally:
        program.stop()


@dataclass(frozen=True)
class LlamaServer:
    url: str
    program: Program

    def is_ready(self) -> bool:
        try:
            return httpx2.get(f"{self.url}/health", trust_env=False).is_success
        except httpx2.TransportError:
            return False

    def forget(self) -> None:
        """Empty the cache, whose one entry is the last prompt."""
        body = {"prompt": ".", "n_predict": 1, "cache_prompt": False}
        httpx2.post(f"{self.url}/completion", json=body, trust_env=False, timeout=60).raise_for_status()


@contextmanager
def llama_server(home: Path, *flags: str, model: str = MODEL) -> Iterator[LlamaServer]:
    """One thread and one cache entry, so that the counts depend on nothing but the requests."""
    port = free_port()
    command = [
        *(installed("llama/bin/llama-server"), "--model", installed(f"models/{model}.gguf")),
        *("--host", "127.0.0.1", "--port", str(port), "--offline", "--no-ui"),
        *("--ctx-size", "4096", "--parallel", "1", "--cache-ram", "0", "--threads", "1"),
        *("--cache-type-k", "f32", "--cache-type-v", "f32", *flags),  # This build is slow at widening 16-bit floats.
    ]
    with running(command, home, {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}) as program:
        server = LlamaServer(f"http://127.0.0.1:{port}", program)
        program.wait_until(server.is_ready)
        yield server


@dataclass(frozen=True)
class Rehit:
    url: str
    data_dir: Path
    program: Program

    def stop_and_read_ledger(self) -> list[sqlite3.Row]:
        """Rows are written in the background, so only a proxy that has ended is sure to have written them all."""
        self.program.stop()
        with closing(sqlite3.connect(self.data_dir / LEDGER_FILE)) as database:
            database.row_factory = sqlite3.Row
            return database.execute("SELECT * FROM requests ORDER BY time").fetchall()


@contextmanager
def rehit_serve(home: Path, *flags: str, environment: Mapping[str, str] = {}) -> Iterator[Rehit]:
    data_dir = home / "data"
    command = [sys.executable, "-m", "rehit", "serve", "--port=0", f"--data-dir={data_dir}", *flags]
    listening = re.compile(r"listening on (\S+) ")
    with running(command, home, environment) as program:
        program.wait_until(lambda: listening.search(program.output()))
        yield Rehit(listening.findall(program.output())[0], data_dir, program)
