"""Runs the command as if rehit were not there: the same terminal, descriptors, signals and exit status."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

from rehit.proxy.process import allow_many_connections
from rehit.run.launch import Launch


class CannotStartError(Exception):
    """The status is a shell's: 127 for a missing command, and 126 for one that cannot be run."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def find_program(name: str) -> str:
    if found := shutil.which(name):
        return found
    if os.path.dirname(name) and os.path.exists(name):
        raise CannotStartError(f"cannot run {name}: it is not an executable file", 126)
    raise CannotStartError(f"command not found: {name}", 127)


async def run_child(program: str, launch: Launch) -> int:
    """Return its exit status, or 128 plus the signal that ended it."""
    # A terminal serves one process group. Without one, a group of its own keeps a signal to ours from coming twice.
    apart = sys.platform != "win32" and _foreground_group() is None
    command = [program, *launch.command[1:]]
    children: list[subprocess.Popen[bytes]] = []
    _pass_signals(children, apart)
    try:
        group = 0 if apart else None
        children.append(subprocess.Popen(command, env=launch.environment, close_fds=False, process_group=group))
    except OSError as error:
        status = 127 if isinstance(error, FileNotFoundError) else 126
        raise CannotStartError(f"cannot run {launch.command[0]}: {error.strerror}", status) from None
    allow_many_connections()  # Only now, so that the command keeps the user's own limit.
    status = await asyncio.to_thread(children[0].wait)
    return 128 - status if status < 0 else status


if sys.platform == "win32":

    def _foreground_group() -> int | None:
        return None

    def _pass_signals(children: list[subprocess.Popen[bytes]], apart: bool) -> None:
        """The console gives Ctrl-C and Ctrl-Break to the command itself."""
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)

else:
    _FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
    _PASSED = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)

    def _foreground_group() -> int | None:
        """Return the process group that our terminal serves, or None without a terminal."""
        with suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
        return None

    def _pass_signals(children: list[subprocess.Popen[bytes]], apart: bool) -> None:
        """The handlers stay until the loop closes, so that a late Ctrl-C cannot cost the ledger its last rows."""

        def pass_on(number: int) -> None:
            if not children or children[0].returncode is not None:
                return
            with suppress(ProcessLookupError, PermissionError):
                if apart:
                    os.killpg(children[0].pid, number)
                elif number not in _FROM_KEYBOARD or _foreground_group() != os.getpgrp():
                    children[0].send_signal(number)

        for number in _PASSED:
            if signal.getsignal(number) != signal.SIG_IGN:  # What nohup ignores, the command must ignore too.
                asyncio.get_running_loop().add_signal_handler(number, pass_on, number)
