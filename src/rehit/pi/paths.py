"""Where Pi looks for the extension."""

import os
from pathlib import Path

NAME = "system-prompt-dedup"
STATS_FILE = "dedup-stats.jsonl"


def agent_folder() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser().absolute()


def extension_folder() -> Path:
    return agent_folder() / "extensions" / NAME
