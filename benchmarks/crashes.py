"""Kills a real `rehit serve --rewrite-signed` at random moments under load, and checks what is left.

    python -m benchmarks.crashes [--kills 50] [--callers 8] [--seed 0]

The provider is the simulator, which refuses a thinking block whose earlier text has changed.
"""

import argparse
import asyncio
import json
import os
import random
import re
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import aiohttp

from rehit.simulator import Simulator, serving
from rehit.store.layouts import LAYOUTS_FILE
from rehit.store.ledger_schema import LEDGER_FILE

MODEL = "claude-opus-5-5"
KEY = "sk-ant-dummy-quokka"
PRIVATE = (b"quokka", b"wombat", b"numbat", b"Current time", b"simulated reply")
"""Words of the key, the system prompt, the questions, the moved value and the replies."""
FAULTS = ("refused", "resumable without rehit", "damaged databases", "files with private text")

_RULES = "\n".join(f"Rule {number} says to treat each wombat politely and answer briefly." for number in range(300))
_PATIENCE = 60


class Load:
    def __init__(self, session: aiohttp.ClientSession, provider: str, chance: random.Random) -> None:
        self._session, self._provider, self._chance = session, provider, chance
        self.counts: Counter[str] = Counter()
        self.url = ""
        self.is_up, self.has_answered = asyncio.Event(), asyncio.Event()
        self.is_ending = False

    async def call(self) -> None:
        while not self.is_ending:
            await self._converse()

    async def _converse(self) -> None:
        self.counts["conversations"] += 1
        system = f"You run a help desk.\nCurrent time: {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC\n{_RULES}"
        messages: list[Any] = [{"role": "user", "content": f"About numbat {self.counts['conversations']}"}]
        body = {"model": MODEL, "max_tokens": 100, "system": system, "messages": messages}
        key, is_moved, kills = KEY, False, self.counts["kills"]
        for turn in range(self._chance.randint(2, 8)):
            status, outcome, reply = await self._until_answered(body, key)
            self.counts["requests"] += 1
            if status != 200:
                self.counts["refused"] += 1
                return
            is_moved = is_moved if turn else bool(re.search("moved-|kept-layout", outcome))
            self.counts["moved conversations"] += is_moved and not turn
            self.counts["moved turns that followed a kill"] += is_moved and turn > 0 and kills != self.counts["kills"]
            kills = self.counts["kills"]
            messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": f"And numbat {turn}?"}]
            if self._chance.random() < 0.1:
                key = f"{KEY}-{self._chance.randrange(4)}"
        if is_moved:  # The control: had its layout been lost, the provider would have said so.
            self.counts["resumable without rehit"] += (await self._post(self._provider, body, key))[0] != 400

    async def _until_answered(self, body: Any, key: str) -> tuple[int, str, Any]:
        while True:
            await self.is_up.wait()
            try:
                answer = await self._post(self.url, body, key)
            except aiohttp.ClientError:
                self.counts["calls cut by a kill"] += 1
            else:
                self.has_answered.set()
                return answer

    async def _post(self, url: str, body: Any, key: str) -> tuple[int, str, Any]:
        async with self._session.post(f"{url}/v1/messages", json=body, headers={"x-api-key": key}) as response:
            return response.status, response.headers.get("x-rehit", ""), (await response.json()).get("content")


async def crash(folder: Path, kills: int, callers: int = 8, seed: int = 0) -> Counter[str]:
    chance = random.Random(seed)
    async with serving(Simulator(latency=0.005)) as provider, aiohttp.ClientSession() as session:
        load = Load(session, provider, chance)
        async with asyncio.TaskGroup() as group:
            calls = [group.create_task(load.call()) for _ in range(callers)]
            for run in range(kills + 1):
                process, load.url = await _start(folder, provider, run)
                try:
                    load.has_answered.clear()
                    load.is_up.set()
                    await asyncio.wait_for(load.has_answered.wait(), _PATIENCE)
                    await asyncio.sleep(chance.uniform(0, 0.6))
                    if run == kills:
                        load.is_ending = True
                        await asyncio.wait(calls)
                finally:
                    load.is_up.clear()
                    with suppress(ProcessLookupError):
                        process.kill()
                    await process.wait()
                load.counts["kills"] += run < kills
                _inspect(folder, load.counts)
    return load.counts


async def _start(folder: Path, provider: str, run: int) -> tuple[asyncio.subprocess.Process, str]:
    flags = ["--rewrite-signed", "--port=0", f"--data-dir={folder / 'data'}", f"--upstream=anthropic={provider}"]
    log = folder / f"run-{run}.log"
    environment = {"HOME": str(folder), "PATH": os.defpath}
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "rehit", "serve", *flags, stdout=output, stderr=output, cwd=folder, env=environment
        )
    while not (found := re.search(r"listening on (http://\S+) ", log.read_text())):
        if process.returncode is not None:
            raise RuntimeError(f"rehit did not start: {log.read_text()}")
        await asyncio.sleep(0.02)
    return process, found[1]


def _inspect(folder: Path, counts: Counter[str]) -> None:
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    counts["files with private text"] += sum(any(word in data for word in PRIVATE) for data in files)
    counts["damaged databases"] += len(list(folder.rglob("*.damaged-*")))
    for name in (LAYOUTS_FILE, LEDGER_FILE):
        counts["damaged databases"] += not _is_sound(folder / "data" / name)


def _is_sound(path: Path) -> bool:
    """Checks a copy, since opening the file itself would do the recovery that the next rehit is there to do."""
    with tempfile.TemporaryDirectory() as scratch:
        for each in path.parent.glob(f"{path.name}*"):
            Path(scratch, each.name).write_bytes(each.read_bytes())
        try:
            with closing(sqlite3.connect(f"{Path(scratch, path.name).as_uri()}?mode=rw", uri=True)) as connection:
                return connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        except sqlite3.Error:
            return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--callers", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        counts = asyncio.run(crash(Path(folder), **vars(parser.parse_args())))
    print(json.dumps({**dict.fromkeys(FAULTS, 0), **counts}, indent=2))
    return int(any(counts[fault] for fault in FAULTS) or not counts["moved turns that followed a kill"])


if __name__ == "__main__":
    sys.exit(main())
