"""Gemini's `cachedContents`: where the objects live, what goes into one, and how a request names it."""

import re
from datetime import datetime

import msgspec
from msgspec import Struct

from rehit.wire.document import Document

STATIC_FIELDS = ("systemInstruction", "system_instruction", "tools", "toolConfig", "tool_config")
"""Gemini refuses each of these beside `cachedContent`, so all of them go into the object."""

_ON_VERTEX = re.compile(r"(.*/)(projects/[^/]+/locations/[^/]+/)(publishers/google/models/[^/:]+):\w+")
_ON_THE_API = re.compile(r"(.*/v\d\w*/)()(models/[^/:]+):\w+")
_NAME = r"\A(?:projects/[\w.:-]+/locations/[\w-]+/)?cachedContents/[\w-]+\Z"


class Collection(Struct, frozen=True):
    path: str
    model: str
    """As an object names it."""

    def path_of(self, name: str) -> str:
        return f"{self.path}/{name.rpartition('/')[2]}"


class _Size(Struct, frozen=True, rename="camel"):
    total_token_count: int = 0


class CachedContent(Struct, frozen=True, rename="camel"):
    name: str
    display_name: str = ""
    expire_time: datetime | None = None
    usage_metadata: _Size = _Size()


class Page(Struct, frozen=True, rename="camel"):
    cached_contents: list[CachedContent] = []
    next_page_token: str = ""


def collection_for(path: str) -> Collection | None:
    """Return where the objects for a generateContent path live. Vertex has none without a project."""
    found = _ON_VERTEX.fullmatch(path) or _ON_THE_API.fullmatch(path)
    return Collection(f"{found[1]}{found[2]}cachedContents", found[2] + found[3]) if found else None


def static_part(body: bytes, **more: str) -> bytes:
    """Return the fields of a request that an object holds, with `more`."""
    document = Document(body)
    document.root = more | {name: document.root[name] for name in STATIC_FIELDS if name in document.root}
    return document.encode()


def referring_to(name: str, body: bytes) -> bytes:
    """Return the request with an object's name in place of the fields that it holds."""
    document = Document(body)
    replaced = (*STATIC_FIELDS, "cached_content")
    document.root = {key: value for key, value in document.root.items() if key not in replaced}
    document.root["cachedContent"] = name
    return document.encode()


def read_object(body: bytes) -> CachedContent | None:
    try:
        found = msgspec.json.decode(body, type=CachedContent)
    except msgspec.DecodeError:
        return None
    return found if re.match(_NAME, found.name, re.ASCII) else None


def read_page(body: bytes) -> Page:
    try:
        page = msgspec.json.decode(body, type=Page)
    except msgspec.DecodeError:
        return Page()
    return Page([each for each in page.cached_contents if re.match(_NAME, each.name, re.ASCII)], page.next_page_token)
