"""Installs and removes the extension. It reroutes requests as they leave Pi, so no file of Pi's own is edited."""

import json
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

import msgspec
from msgspec import Struct

from rehit.config import PUBLIC_URLS, check_url
from rehit.dedup.settings import Settings, read_settings
from rehit.errors import UserError
from rehit.pi.paths import NAME, STATS_FILE

LOCAL, NONE = "local", "none"

_SOURCES = ("sender.ts", "gateway.ts", "settings.ts", "index.ts")
_CONFIG, _RECORD = "config.json", "install.json"
_STRING = r'("(?:\\.|[^"\\])*")'


class _Record(Struct):
    """What the extension needs to know of this installation, and what removing it has to undo."""

    gateway: str = LOCAL
    command: list[str] = []
    mounts: dict[str, str] = {}
    key: str = msgspec.field(default_factory=secrets.token_hex)
    """Keys the hashes in the statistics, so that they cannot confirm a guessed prompt."""
    parents_made: int = 0


def install(folder: Path, gateway: str | None) -> list[str]:
    """With no `gateway`, an earlier choice stands. Return what the user is to be told."""
    with _naming_the_file():
        gateway = None if gateway is None else _checked(gateway)
        _check_config(folder / _CONFIG)
        notes = [f"Installed the extension in {folder}."]
        if not (folder / _RECORD).exists() and folder.exists():
            notes.append(f"What was there is kept in {_set_aside(folder)}, and uninstall puts it back.")
        record = _read_record(folder)
        record.parents_made += sum(not parent.exists() for parent in folder.parents)
        record.gateway = gateway or record.gateway
        # -P keeps the current folder off Python's import path.
        record.command = [sys.executable, "-P", "-m", "rehit", "pi", "gateway"]
        record.mounts = {url: name for name, url in PUBLIC_URLS.items()}
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write_json(folder / _RECORD, record)
        if not (folder / _CONFIG).exists():
            _write_json(folder / _CONFIG, Settings())
        for name in _SOURCES:
            (folder / name).write_bytes((files("rehit.pi") / "extension" / name).read_bytes())
    return [*notes, _describe(record.gateway)]


def uninstall(folder: Path) -> list[str]:
    if not (folder / _RECORD).exists():
        return [f"rehit's extension is not installed in {folder}."]
    with _naming_the_file():
        record, aside = _read_record(folder), _aside(folder)
        for name in (*reversed(_SOURCES), _CONFIG, STATS_FILE, _RECORD):
            (folder / name).unlink(missing_ok=True)
        notes = [f"Removed the extension from {folder}."]
        if left := sorted(path.name for path in folder.iterdir()):
            notes.append(f"Your own files stay there: {', '.join(left)}.")
        with suppress(OSError):  # Only empty folders go.
            for made in (folder, *folder.parents[: record.parents_made]):
                made.rmdir()
        if aside.exists():
            _put_back(aside, folder)
            notes.append("What was there before is back.")
    return notes


def _aside(folder: Path) -> Path:
    """Outside `extensions`, where Pi would load it."""
    return folder.parents[1] / f"{NAME}.before-rehit"


def _set_aside(folder: Path) -> Path:
    """Another extension has this name too. Its settings carry over."""
    aside = _aside(folder)
    if aside.exists():
        raise UserError(f"cannot set {folder} aside, because {aside} exists; move one of them away")
    config = (folder / _CONFIG).read_bytes() if (folder / _CONFIG).exists() else None
    shutil.move(folder, aside)
    folder.mkdir(mode=0o700)
    if config is not None:
        (folder / _CONFIG).write_bytes(config)
    return aside


def _put_back(aside: Path, folder: Path) -> None:
    if not folder.exists():
        shutil.move(aside, folder)
        return
    for path in aside.iterdir():
        shutil.move(path, folder)  # This refuses to replace a file.
    aside.rmdir()


def _checked(gateway: str) -> str:
    if gateway not in (LOCAL, NONE):
        try:
            check_url(gateway)
        except (UserError, ValueError) as error:
            raise UserError(f"--gateway takes {LOCAL}, {NONE} or a URL: {error}") from None
    return gateway.rstrip("/")


def _check_config(path: Path) -> None:
    """Like Pi's own files, it may have // comments and trailing commas."""
    if not path.exists():
        return
    try:
        text = re.sub(rf"{_STRING}|//.*", r"\1", path.read_text("utf-8-sig"))
        values = json.loads(re.sub(rf"{_STRING}|,(?=\s*[}}\]])", r"\1", text).strip() or "{}")
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise UserError(f"{path}: not JSON: {error}") from None
    read_settings(values, str(path))


def _read_record(folder: Path) -> _Record:
    try:
        return msgspec.json.decode((folder / _RECORD).read_text("utf-8-sig"), type=_Record)
    except (FileNotFoundError, ValueError):  # Installing again is how a damaged one is mended.
        return _Record()


def _write_json(path: Path, value: Struct) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def _describe(gateway: str) -> str:
    if gateway == LOCAL:
        return "Pi starts a local gateway when it needs one, ahead of the base URL that it already uses."
    if gateway == NONE:
        return "Pi's requests go where they went before, and are deduplicated where that is a rehit gateway."
    return f"Requests for the public APIs go through {gateway}. A provider with a base URL of its own keeps it."


@contextmanager
def _naming_the_file() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
