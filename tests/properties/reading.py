"""What a model reads in a body, worked out from plain JSON so that it shares no mistake with rehit's readers."""

import json
import re
from collections import Counter

_MARKERS = ("cache_control", "prompt_cache_breakpoint", "prompt_cache_options")
_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction")
_TURNS = ("messages", "input", "contents")


def blocks(raw):
    """Return the role and content of each block in order: a string for text, and plain JSON for anything else."""
    body, found = json.loads(raw), []
    for field in _SYSTEM:
        content = body.get(field) or []
        found += [("system", part) for part in _parts(content["parts"] if isinstance(content, dict) else content)]
    turns = next(body[field] for field in _TURNS if field in body)
    for turn in [{"role": "user", "content": turns}] if isinstance(turns, str) else turns:
        role = "system" if turn.get("role") == "developer" else turn.get("role", "item")
        rest = {key: value for key, value in turn.items() if key not in ("role", "content", "parts")}
        found += [(role, part) for part in _parts(turn.get("content", turn.get("parts")) or []) + _parts([rest])]
    return [(role, part) for role, part in found if part != {}]


def tools(raw):
    return _plain(json.loads(raw).get("tools", []))


def other_fields(raw):
    return [item for item in json.loads(raw).items() if item[0] not in (*_SYSTEM, *_TURNS, *_MARKERS, "tools")]


def texts(found, *roles):
    return [part for role, part in found if isinstance(part, str) and (role in roles or not roles)]


def words(strings):
    return Counter(re.findall(r"\w+|\S", " ".join(strings)))


def unordered(value):
    if isinstance(value, dict):
        return sorted((key, unordered(item)) for key, item in value.items())
    return sorted(map(repr, map(unordered, value))) if isinstance(value, list) else value


def _parts(content):
    parts = [content] if isinstance(content, str) else _plain(content)
    return [part["text"] if isinstance(part, dict) and {*part} - {"type"} == {"text"} else part for part in parts]


def _plain(value, name=""):
    """Markers, and the two ways to write one text, make no difference to a model."""
    if isinstance(value, dict):
        return {key: _plain(item, key) for key, item in value.items() if key not in _MARKERS}
    if name in ("content", "output"):
        return _parts(value)
    if name == "arguments":
        return json.loads(value)
    return [_plain(item) for item in value] if isinstance(value, list) else value
