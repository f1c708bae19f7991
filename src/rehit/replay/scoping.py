"""Whose cache a log's request uses: the scope that its entry names, or one for all."""

from msgspec.structs import replace

from rehit.scopes import WORKSPACE_HEADER
from rehit.steps import Request

_NAMED = "x-rehit-log-scope"


def in_scope(request: Request, name: str) -> Request:
    """With no name, the credential and the upstream's settings decide, as they do in the proxy."""
    if not name or request.upstream.scope == "upstream":
        return request
    upstream = replace(request.upstream, scope=f"header:{_NAMED}")
    return replace(request, upstream=upstream, headers={**request.headers, _NAMED: name})


def merged(request: Request) -> Request:
    """Workspaces can be merged. Upstreams and organisations cannot."""
    headers = {name: value for name, value in request.headers.items() if name != WORKSPACE_HEADER}
    return replace(request, upstream=replace(request.upstream, scope="upstream"), headers=headers)
