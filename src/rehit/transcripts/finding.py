"""Where Claude Code and Pi keep their transcripts."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rehit.errors import UserError
from rehit.pi.paths import agent_folder


def usual_folders() -> list[Path]:
    moved = os.environ.get("CLAUDE_CONFIG_DIR")
    claude = [moved] if moved else ["~/.claude", f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/claude"]
    pi = os.environ.get("PI_CODING_AGENT_SESSION_DIR") or _pi_setting() or agent_folder() / "sessions"
    folders = [Path(os.path.expanduser(each)) for each in (*(f"{home}/projects" for home in claude), pi)]
    return [folder for folder in folders if os.path.isdir(folder)]


def files_in(paths: Sequence[Path], notes: list[str]) -> Iterator[Path]:
    """Yield each named file, and the JSON Lines files under each folder. `notes` gains the folders that are closed."""

    def note(error: OSError) -> None:
        notes.append(f"{error.filename}: {error.strerror}")

    for path in paths:
        if not os.path.exists(path):
            raise UserError(f"--transcripts {path}: no such file or folder")
        if not path.is_dir():
            yield path
            continue
        for folder, folders, names in os.walk(path, onerror=note):
            folders.sort()
            found = (Path(folder, name) for name in sorted(names) if name.lower().endswith(".jsonl"))
            yield from filter(os.path.isfile, found)


def _pi_setting() -> str:
    with suppress(OSError, ValueError, AttributeError):
        setting = json.loads((agent_folder() / "settings.json").read_bytes()).get("sessionDir")
        return setting if isinstance(setting, str) else ""
    return ""
