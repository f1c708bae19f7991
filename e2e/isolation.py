"""Runs a real client where it can reach nothing but the test's own servers.

A test marked `@pytest.mark.isolated` runs in a new network namespace that has only loopback, so the simulated provider
and the gateway that it starts are in there too. Its `user` fixture runs clients with a fresh HOME and dummy keys.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pytest

from e2e.programs import installed

RUN_SECONDS = 180
DUMMY_KEYS = {
    "ANTHROPIC_API_KEY": "dummy-anthropic",
    "OPENAI_API_KEY": "dummy-openai",
    "GEMINI_API_KEY": "dummy-gemini",
}

_INSIDE = "E2E_ISOLATED"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def is_isolated() -> bool:
    return _INSIDE in os.environ


def rerun_isolated(item: pytest.Item) -> None:
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-m", "e2e.isolation", item.nodeid]
    variables = {name: os.environ[name] for name in ("PATH", "E2E_DIR") if name in os.environ}
    ended = subprocess.run(command, cwd=item.config.rootpath, env=variables, capture_output=True, text=True)
    if ended.returncode:
        pytest.fail(ended.stdout + ended.stderr, pytrace=False)


@dataclass(frozen=True)
class User:
    """One person's home folder and checkout. Make several for teammates."""

    home: Path

    def __post_init__(self) -> None:
        assert is_isolated(), "mark the test with @pytest.mark.isolated"
        self.project.mkdir(parents=True, exist_ok=True)

    @property
    def project(self) -> Path:
        return self.home / "project"

    def write(self, path: str, text: str) -> None:
        """`path` starts from the home folder."""
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text, "utf-8")

    def start(self, *command: str | Path, variables: Mapping[str, str] = {}) -> subprocess.Popen[str]:
        path = f"{installed('node/bin')}:/usr/bin:/bin"
        environment = {"HOME": str(self.home), "PATH": path, **DUMMY_KEYS, **variables}
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, cwd=self.project, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8"
        )

    def run(self, *command: str | Path, variables: Mapping[str, str] = {}) -> subprocess.CompletedProcess[str]:
        """Run a command in the checkout, and fail with its output unless it succeeds."""
        with self.start(*command, variables=variables) as process:
            try:
                output, errors = process.communicate(timeout=RUN_SECONDS)
            finally:
                process.kill()
        assert process.returncode == 0, f"{command} ended with {process.returncode}:\n{output}\n{errors}"
        return subprocess.CompletedProcess(command, 0, output, errors)

    def rehit(self, *arguments: str) -> str:
        return self.run(sys.executable, "-m", "rehit", *arguments).stdout


def enter_namespace() -> None:
    """To be called first by a process that `unshare --net` has started."""
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    os.environ[_INSIDE] = "1"


def _run_inside(test: str) -> int:
    enter_namespace()
    return pytest.main(["-q", "-p", "no:cacheprovider", test])


if __name__ == "__main__":
    sys.exit(_run_inside(sys.argv[1]))
