"""Which provider a request goes to when none is named, and whose cache it uses there."""

from urllib.parse import parse_qs

from rehit.policy import Upstream
from rehit.prompt import WireName
from rehit.steps import Request

_OPENAI = Upstream(name="openai", profile="openai")
NATIVE_UPSTREAMS: dict[WireName, Upstream] = {
    "anthropic": Upstream(name="anthropic", profile="anthropic"),
    "chat": _OPENAI,
    "responses": _OPENAI,
    "gemini": Upstream(name="gemini", profile="gemini"),
}
_KEY_HEADERS = ("x-api-key", "x-goog-api-key", "api-key", "authorization")


def account_of(request: Request) -> str:
    """Name the cache that the provider uses for this request. Valid in this process only, and holds no key."""
    scope = request.upstream.scope
    if scope == "credential":
        keys = [request.headers.get(name, "") for name in _KEY_HEADERS] + parse_qs(request.query).get("key", [])
        owner = next(filter(None, keys), "").removeprefix("Bearer ")
    else:
        owner = request.headers.get(scope.removeprefix("header:").lower(), "") if scope != "upstream" else ""
    return f"{request.upstream.name}:{hash(owner)}"
