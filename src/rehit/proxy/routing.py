"""Which upstream a path belongs to. When in doubt, none: a key must never reach the wrong host."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from msgspec import Struct

from rehit.policy import Profile, Upstream

_VERSION = r"/v\d+(?:(?:alpha|beta)\d*)?"
_OWN_VERSION = re.compile(rf"(?:/upload|/download)?{_VERSION}(?:/|$)")
_DOT_SEGMENT = re.compile(r"/(?:\.|%2e){1,2}(?:/|$)", re.IGNORECASE)

_LOCAL: set[Profile] = {"ollama", "llamacpp", "vllm"}
_OPENAI: set[Profile] = {"openai", "azure", "openrouter", "litellm", "deepseek", "generic", *_LOCAL}
# These serve one company's API, so a path that is plainly another's is a mistake even if they are the only upstream.
_FIRST_PARTY: set[Profile] = {"anthropic", "openai", "gemini"}

# The first pattern that matches the start of a bare path gives the profiles that speak it natively.
_NATIVE_PATHS: list[tuple[str, set[Profile]]] = [
    (r"(?:/v1)?/(?:messages|complete)", {"anthropic"}),
    (r"(?:/v1)?/(?:chat|completions|responses|conversations|embeddings|moderations|audio|images)", _OPENAI),
    (r"(?:/v1)?/(?:assistants|threads|vector_stores|fine_tuning|uploads|containers|videos|realtime)", _OPENAI),
    (rf"(?:{_VERSION})?/(?:projects|publishers)", {"vertex"}),
    (r"(?:/upload|/download)?/v1(?:alpha|beta)|(?:/v1)?/models/[^/]+:[a-z]+[A-Z]\w+", {"gemini"}),
    (r"(?:/v1)?/(?:models|files|batches|skills)", {"anthropic", "gemini", *_OPENAI}),
    (r"/openai", {"azure"}),
    (r"/model/.+/(?:invoke|invoke-with-response-stream|converse|converse-stream)", {"bedrock"}),
    (r"/api/(?:chat|generate|embed|embeddings|tags|show|ps|version)", {"ollama"}),
]
_SPEAKERS = [(re.compile(rf"(?:{pattern})(?:/|$)"), profiles) for pattern, profiles in _NATIVE_PATHS]


def speakers_of(path: str) -> set[Profile] | None:
    return next((profiles for pattern, profiles in _SPEAKERS if pattern.match(path)), None)


class NoRouteError(Exception):
    """The message is for the caller."""


class Route(Struct, frozen=True):
    upstream: Upstream
    origin: str
    path: str
    """As the upstream will see it, still percent-encoded."""


def origin_of(upstream: Upstream) -> str:
    parts = urlsplit(upstream.url)
    return f"{parts.scheme}://{parts.netloc}"


class _Mount:
    def __init__(self, upstream: Upstream) -> None:
        parts = urlsplit(upstream.url.rstrip("/"))
        self.upstream = upstream
        self._origin = origin_of(upstream)
        self._base = parts.path
        self._root = re.sub(rf"{_VERSION}$", "", parts.path)

    def route(self, path: str) -> Route:
        return Route(self.upstream, self._origin, self._prefix(path) + path or "/")

    def _prefix(self, path: str) -> str:
        """Both the configured URL and the caller's path may hold the API version, but it goes out once."""
        if self._root == self._base:
            return self._base
        if path.startswith(self._base + "/"):
            return ""
        if _OWN_VERSION.match(path) or (self.upstream.profile == "ollama" and path.startswith("/api/")):
            return self._root
        return self._base


class Router:
    def __init__(self, upstreams: Sequence[Upstream]) -> None:
        self._mounts = {upstream.name: _Mount(upstream) for upstream in upstreams}

    def mount(self, name: str, upstream: Upstream) -> None:
        self._mounts[name] = _Mount(upstream)

    def route(self, path: str) -> Route:
        if not path.startswith("/") or _DOT_SEGMENT.search(path):
            raise self._no_route("rehit takes only plain paths")
        name, slash, rest = path[1:].partition("/")
        if mount := self._mounts.get(name):
            return mount.route(slash + rest)
        return self._speaker_of(path).route(path)

    def _speaker_of(self, path: str) -> _Mount:
        mounts = list(self._mounts.values())
        speakers = speakers_of(path)
        native = [mount for mount in mounts if speakers and mount.upstream.profile in speakers]
        if len(native) == 1:
            return native[0]
        if len(mounts) == 1 and not (speakers and mounts[0].upstream.profile in _FIRST_PARTY):
            return mounts[0]
        raise self._no_route(f"{'more than one' if native else 'no'} upstream of rehit speaks this path")

    def _no_route(self, reason: str) -> NoRouteError:
        mounts = ", ".join(f"/{name}/" for name in self._mounts)
        return NoRouteError(f"{reason}; end your base URL with one of its mounts: {mounts}")
