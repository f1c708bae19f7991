"""Says who shares a cache. A scope is named by a keyed hash, so no credential is ever kept."""

import re
from urllib.parse import parse_qs

from rehit.steps import Request

_CREDENTIALS = ("x-api-key", "authorization", "x-goog-api-key", "api-key")
_WORKSPACES = ("anthropic-workspace-id", "openai-organization")
_AWS_KEY_ID = re.compile(r"Credential=([^/]+)/")
_PROJECT = re.compile(r"/projects/[^/]+/locations/[^/]+")


def scope_of(request: Request) -> str:
    """Return what identifies the request's scope. It may hold a secret: hash it."""
    upstream, headers = request.upstream, request.headers
    if upstream.scope == "upstream":
        return upstream.name
    if upstream.scope.startswith("header:") and (value := headers.get(upstream.scope[7:].strip().lower())):
        return f"{upstream.name} header {value}"
    project = _PROJECT.search(request.path)
    if upstream.scope == "project" and project:
        return f"{upstream.name} {project[0]}"
    places = [headers.get(name, "") for name in _WORKSPACES]
    return "\n".join([upstream.name, credential_of(request), project[0] if project else "", *places])


def credential_of(request: Request) -> str:
    found = [value.removeprefix("Bearer ") for name in _CREDENTIALS if (value := request.headers.get(name))]
    if "key=" in request.query:
        found += parse_qs(request.query).get("key", [])
    credential = " ".join(dict.fromkeys(found))
    signed = _AWS_KEY_ID.search(credential)  # The rest of an AWS signature changes with every request.
    return signed[1] if signed else credential


def is_subscription(request: Request) -> bool:
    return "sk-ant-oat" in credential_of(request)
