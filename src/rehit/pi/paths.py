"""Where Pi looks for the extension."""

import os
from pathlib import Path

NAME = "system-prompt-dedup"
STATS_FILE = "dedup-stats.jsonl"


def extension_folder() -> Path:
    agent = Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser().absolute()
    return agent / "extensions" / NAME
