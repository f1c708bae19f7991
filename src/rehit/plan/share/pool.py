"""Turns a per-session `prompt_cache_key` into one that a team has in common."""

import re
from collections.abc import Mapping
from hashlib import sha256

from rehit.plan.job import Job
from rehit.prompt import Prompt
from rehit.wire.edits import Draft

FIELD = "prompt_cache_key"
SHARDS = 4
"""Before GPT-5.6 a key picks a machine, which serves about 15 requests a minute before they spill over."""

_SESSION = re.compile(r"(?<![a-z])(?:ses|sess|session|thread|conv|conversation)(?![a-z])", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_DIGIT = re.compile(r"\d")


def session_key(job: Job, draft: Draft) -> str | None:
    """A stored response may be continued by requests that we only observe, and those would keep the old key."""
    key = draft.field(FIELD)
    return key if isinstance(key, str) and not job.prompt.stored and _is_per_session(key, job.headers) else None


def pool_key(job: Job, shared: Prompt, session: str) -> str:
    """Only what cannot change within a conversation counts: the tools, and a first line that holds no clock."""
    line = shared.system[0].text[:256].partition("\n")[0] if shared.system else ""
    tools = sorted(tool.identity for tool in shared.tools if tool.blocks)
    digest = sha256(b"".join([*tools, b"" if _DIGIT.search(line) else line.encode()])).hexdigest()
    if job.rules.matching != "prefix":
        return f"rehit-{digest[:32]}"
    return f"rehit-{digest[:32]}-{sha256(session.encode()).digest()[0] % SHARDS}"


def _is_per_session(key: str, headers: Mapping[str, str]) -> bool:
    is_named_in_header = any(value == key and _SESSION.search(name) for name, value in headers.items())
    return is_named_in_header or bool(_UUID.search(key) or _SESSION.search(key))
