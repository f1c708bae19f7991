"""rehit's own errors in the shape that the caller's SDK expects from its provider."""

import json

from rehit.prompt import Json, WireName

_ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_GOOGLE_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def error_body(wire: WireName | None, status: int, message: str) -> bytes:
    """Without a format, use Anthropic's shape: all three SDKs find `error.message` in it."""
    ours = status >= 500
    body: Json
    if wire == "gemini":
        name = _GOOGLE_STATUSES.get(status, "INTERNAL" if ours else "INVALID_ARGUMENT")
        body = {"error": {"code": status, "message": message, "status": name}}
    elif wire in ("chat", "responses"):
        name = "server_error" if ours else "invalid_request_error"
        body = {"error": {"message": message, "type": name, "param": None, "code": None}}
    else:
        name = _ANTHROPIC_TYPES.get(status, "api_error" if ours else "invalid_request_error")
        body = {"type": "error", "error": {"type": name, "message": message}}
    return json.dumps(body).encode()
