"""One request of a log: reading it from a JSON object, and writing it back as a line."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Raw, Struct

from rehit.prompt import Json
from rehit.replay.records import Fields, compact

Clock = Literal["a time", "a time with no zone", "no time"]

NOMINAL_GAP = 5.0
"""Seconds between requests in a log that has no times."""

_TIME_FIELDS = ("time", "timestamp")
_LOG_FIELDS = (*_TIME_FIELDS, "session", "scope", "path", "url", "headers")
_LATEST_SECONDS = 1e11
_WRITTEN_HEADERS = ("anthropic-beta", "anthropic-version")


class Entry(Struct, frozen=True):
    time: float
    session: str
    """Empty where the log names none."""
    path: str
    body: bytes
    headers: Mapping[str, str] = {}
    """With lower-case names."""
    line: int = 0
    scope: str = ""
    """Entries that name the same scope share a cache. Empty where the log names none."""


def entry_of(fields: Fields, time: float, line: int) -> Entry:
    """Raises ValueError, with the cause, for an object that is no request."""
    if "body" in fields:
        body = bytes(fields["body"])
        if body.startswith(b'"'):  # Loggers often keep the body as text.
            body = json.loads(body).encode(errors="backslashreplace")
    elif fields.keys() & {"messages", "input", "contents"}:
        body = msgspec.json.encode({name: value for name, value in fields.items() if name not in _LOG_FIELDS})
    else:
        raise ValueError("this is no request: it has neither `body` nor `messages`, `input` or `contents`")
    return Entry(
        time, _name(fields, "session"), _path(fields, body), body, _headers(fields), line, _name(fields, "scope")
    )


def time_of(fields: Fields) -> tuple[float | None, Clock]:
    """Raises ValueError, with the cause, for a time that cannot be read."""
    value = _value(fields, *_TIME_FIELDS)
    if value is None:
        return None, "no time"
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and math.isfinite(seconds := float(value)):
            while seconds >= _LATEST_SECONDS:  # Milliseconds, microseconds or nanoseconds.
                seconds /= 1000
            return seconds, "a time"
    try:
        moment = datetime.fromisoformat(value.strip().upper())
    except (AttributeError, ValueError):
        shown = repr(value)[:40]
        raise ValueError(f"`time` is {shown}; write Unix seconds or ISO 8601, such as 2027-01-02T15:04:05Z") from None
    if moment.tzinfo:
        return moment.timestamp(), "a time"
    return moment.replace(tzinfo=UTC).timestamp(), "a time with no zone"


def line_of(entry: Entry, usage: Json = None) -> bytes:
    """Write an entry as a log line. The query and most headers are left out, since they may hold a key."""
    head: Json = {"time": entry.time, "session": entry.session, "path": entry.path.partition("?")[0]}
    if entry.scope:
        head["scope"] = entry.scope
    if headers := {name: entry.headers[name] for name in _WRITTEN_HEADERS if name in entry.headers}:
        head["headers"] = headers
    if usage:
        head["usage"] = usage
    return b'%b,"body":%b}\n' % (compact(head)[:-1], _on_one_line(entry.body))


def decoded(body: bytes) -> Json:
    """Raises ValueError or RecursionError for what is not JSON."""
    try:
        return msgspec.json.decode(body)
    except msgspec.DecodeError:
        return json.loads(body)  # Slower, but it takes half a surrogate pair.


def _on_one_line(body: bytes) -> bytes:
    try:
        decoded(body)
    except (ValueError, RecursionError):
        return compact(body.decode(errors="replace"))
    return body.replace(b"\n", b" ").replace(b"\r", b" ")


def _value(fields: Mapping[str, Raw], *names: str) -> Json:
    return next((json.loads(bytes(fields[name])) for name in names if name in fields), None)


def _name(fields: Fields, field: str) -> str:
    value = _value(fields, field)
    return "" if value is None else str(value)


def _headers(fields: Fields) -> dict[str, str]:
    headers = _value(fields, "headers") or {}
    if not isinstance(headers, dict):
        raise ValueError("`headers` must be an object of names and values")
    joined = {name: ",".join(map(str, value)) if isinstance(value, list) else value for name, value in headers.items()}
    return {name.lower(): str(value) for name, value in joined.items() if value is not None}


def _path(fields: Fields, body: bytes) -> str:
    path = _value(fields, "path", "url")
    if not path:
        return _path_by_shape(body)
    if not isinstance(path, str):
        raise ValueError("`path` must be text, such as /v1/messages")
    parts = urlsplit(path.strip())
    return "/" + parts.path.removeprefix("/") + (f"?{parts.query}" if parts.query else "")


def _path_by_shape(body: bytes) -> str:
    with suppress(ValueError, RecursionError, AttributeError, TypeError):
        request = decoded(body)
        if "contents" in request:
            return f"/v1beta/models/{request.get('model', 'unknown').removeprefix('models/')}:generateContent"
        if "messages" in request:
            return "/v1/messages" if _is_anthropic(request) else "/v1/chat/completions"
        if "input" in request:
            return "/v1/embeddings" if "embedding" in request.get("model", "") else "/v1/responses"
    raise ValueError("there is no `path`, and the body does not show which API it is for")


def _is_anthropic(request: Json) -> bool:
    if "system" in request or any("input_schema" in tool for tool in request.get("tools") or ()):
        return True
    roles = [message.get("role") for message in request["messages"]]
    has_functions = any("function" in tool for tool in request.get("tools") or ())
    is_chat = has_functions or roles[:1] == ["system"] or "developer" in roles or "tool" in roles
    return not is_chat and bool(request.get("model", "").startswith("claude"))
