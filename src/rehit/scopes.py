"""Says who shares a cache. A scope is named by a keyed hash, so no credential is ever kept."""

import os
import re
from base64 import b32decode
from collections.abc import Mapping, Sequence
from hashlib import sha256
from urllib.parse import parse_qs

from rehit.errors import UserError
from rehit.steps import Request

WORKSPACE_HEADER = "anthropic-workspace-id"

_CREDENTIALS = ("x-api-key", "authorization", "x-goog-api-key", "api-key")
_AWS_KEY_ID = re.compile(r"Credential=([^/]+)/")
_AWS_ID_WITH_ACCOUNT = re.compile(r"A[KS]IA([Q-Z2-7][A-Z2-7]{15})")
_PROJECT = re.compile(r"/projects/[^/]+/locations/[^/]+")
_DIGEST = re.compile(r"sha256:([0-9a-f]{64})", re.IGNORECASE)
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")


def scope_of(request: Request) -> str:
    """Return what identifies the request's scope. It may hold a secret: hash it."""
    upstream, headers = request.upstream, request.headers
    # No setting joins what the provider itself keeps apart.
    workspace = "" if upstream.profile in ("bedrock", "vertex") else headers.get(WORKSPACE_HEADER, "")
    return "\n".join([upstream.name, _sharers(request), workspace, headers.get("openai-organization", "")])


def _sharers(request: Request) -> str:
    upstream = request.upstream
    if upstream.scope == "upstream":
        return "everyone"
    if upstream.scope.startswith("header:") and (value := request.headers.get(upstream.scope[7:].strip().lower())):
        return f"header {value}"
    project = _project_of(request)
    if name := set_of(request):
        return f"set {name} {project.partition('/locations/')[2]}"
    if is_by_project(request):
        return f"project {project}"
    credential = credential_of(request)
    if upstream.profile == "bedrock" and (account := _aws_account(credential)):
        return f"account {account}"
    return f"credential {credential} {project}"


def is_by_project(request: Request) -> bool:
    """Google's access tokens change every hour, so on Vertex the project stands for the credential."""
    return (request.upstream.scope == "project" or request.upstream.profile == "vertex") and bool(_project_of(request))


def set_of(request: Request) -> str:
    """Return the name of the configured set that holds the request's credential, if one does."""
    if not (sets := request.upstream.credentials):
        return ""
    digest = _digest_of(credential_of(request))
    return next((name for name, digests in sets.items() if digest in digests), "")


def credential_of(request: Request) -> str:
    found = [value.removeprefix("Bearer ") for name in _CREDENTIALS if (value := request.headers.get(name))]
    if "key=" in request.query:
        found += parse_qs(request.query).get("key", [])
    credential = " ".join(dict.fromkeys(found))
    signed = _AWS_KEY_ID.search(credential)  # The rest of an AWS signature changes with every request.
    return signed[1] if signed else credential


def is_subscription(request: Request) -> bool:
    return "sk-ant-oat" in credential_of(request)


def digested(sets: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    """Turn configured sets of credentials into digests. An error never quotes a member that could be a key."""
    digests = {name: tuple(_member(name, member) for member in members) for name, members in sets.items()}
    owners: dict[str, str] = {}
    for name, members in digests.items():
        if not name.strip() or not members:
            raise UserError("credentials: each set needs a name and at least one member")
        for digest in members:
            if owners.setdefault(digest, name) != name:
                raise UserError(f"credentials: one credential is in both {owners[digest]!r} and {name!r}")
    return digests


def _member(name: str, member: str) -> str:
    if digest := _DIGEST.fullmatch(member):
        return digest[1].lower()
    if not _VARIABLE.fullmatch(member):
        raise UserError(f"credentials.{name}: give a variable's NAME or sha256:DIGEST (64 hex digits), never a key")
    if not (value := os.environ.get(member, "").strip()):
        raise UserError(f"credentials.{name}: {member if '_' in member else 'a variable that it names'} is not set")
    return _digest_of(value)


def _digest_of(credential: str) -> str:
    return sha256(credential.encode(errors="replace")).hexdigest()


def _project_of(request: Request) -> str:
    found = _PROJECT.search(request.path)
    return found[0] if found else ""


def _aws_account(key_id: str) -> int | None:
    """A role's key ID changes with every session, but IDs issued since 2019 hold the account's number."""
    found = _AWS_ID_WITH_ACCOUNT.fullmatch(key_id)
    return (int.from_bytes(b32decode(found[1])[:6]) >> 7) % 2**40 if found else None
