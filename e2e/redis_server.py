"""A real Redis server on a loopback port of its own, which keeps nothing on disk unless it is told to."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from shutil import which

import redis

from e2e.programs import Program, free_port, running

PASSWORD = "dummy-redis-password"


@dataclass(frozen=True)
class RedisServer:
    port: int
    program: Program
    client: redis.Redis

    @property
    def url(self) -> str:
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}"

    def contents(self) -> dict[bytes, bytes]:
        """Each key's value, with a stream's notes joined."""
        rows = {key: self.client.get(key) or b"" for key in self.client.scan_iter(_type="string")}
        for key in self.client.scan_iter(_type="stream"):
            rows[key] = b"".join(b"".join(fields.values()) for _, fields in self.client.xrange(key))
        return rows

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.program.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.program.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self.program.process.kill()
        self.program.process.wait()


@contextmanager
def redis_server(home: Path, *flags: str, port: int = 0) -> Iterator[RedisServer]:
    if (executable := which("redis-server")) is None:
        raise FileNotFoundError("redis-server is missing; run `make e2e-redis`")
    port = port or free_port()
    command = [executable, "--bind", "127.0.0.1", "--port", str(port), "--requirepass", PASSWORD, "--save", "", *flags]
    with running(command, home) as program, redis.Redis("127.0.0.1", port, password=PASSWORD, protocol=2) as client:
        program.wait_until(lambda: "Ready to accept connections" in program.output())
        yield RedisServer(port, program, client)
