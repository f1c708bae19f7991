"""Gemini's `cachedContents` API: its objects, its refusals and its bill."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from urllib.parse import parse_qs

from rehit.cache import Prefixes
from rehit.prompt import Json, Usage
from rehit.providers.prices import cost_of
from rehit.providers.rulebook import Rulebook
from rehit.providers.rules import CacheRules
from rehit.scopes import credential_of
from rehit.steps import Request
from rehit.wire import read_prompt, reading

PATH = re.compile(r"/(projects/[^/]+/locations/[^/]+/)?cachedContents(?:/([^/]+))?$")
_PROJECT = re.compile(r"projects/[^/]+/locations/[^/]+/")
_DEFAULT_LIFETIME = 3600
_LEAST_ON_VERTEX = 60
_PAGE_SIZE, _LARGEST_PAGE = 50, 1000


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(slots=True)
class _Object:
    name: str
    owner: str
    model: str
    display_name: str
    rules: CacheRules
    tokens: int
    expires: float

    def described(self) -> Json:
        return {
            "name": self.name,
            "model": self.model,
            "displayName": self.display_name,
            "expireTime": datetime.fromtimestamp(self.expires, UTC).isoformat().replace("+00:00", "Z"),
            "usageMetadata": {"totalTokenCount": self.tokens},
        }


class CachedContents:
    def __init__(self, rulebook: Rulebook) -> None:
        self.cost = 0.0
        """USD for creation, as input, and for storage until each expiry. Deleting early refunds nothing."""
        self._rulebook = rulebook
        self._objects: dict[str, _Object] = {}
        self._serials = count(1)

    def handle(self, method: str, request: Request, now: float) -> Json:
        """Raises `RefusedError`, or `UnreadableError` for a body of the wrong shape."""
        self._objects = {name: each for name, each in self._objects.items() if now < each.expires}
        with reading():
            name = PATH.findall(request.path)[0][1]
            match method, bool(name):
                case "POST", False:
                    return self._create(request, json.loads(request.body), now).described()
                case "GET", False:
                    return self._list(request)
                case "GET", True:
                    return self._find(request, name, now).described()
                case "PATCH", True:
                    return self._update(self._find(request, name, now), json.loads(request.body), now).described()
                case "DELETE", True:
                    del self._objects[_id(self._find(request, name, now).name)]
                    return {}
        raise RefusedError(404, "The simulator does not serve this method")

    def usage_of(self, request: Request, name: str, rules: CacheRules, now: float) -> Usage:
        """Bill a request that names an object. Whether the rest can hit implicitly is not published, so it does not."""
        found = self._find(request, str(name), now)
        if found.rules.model != rules.model:
            raise RefusedError(400, "Model used by GenerateContent request and CachedContent has to be the same")
        return Usage(found.tokens + _tokens_in(request.body, rules), found.tokens)

    def _find(self, request: Request, name: str, now: float) -> _Object:
        found = self._objects.get(_id(name))
        if found is None or now >= found.expires or found.owner != _owner(request):
            status = 404 if _project(request) else 403
            raise RefusedError(status, "CachedContent not found (or permission denied)")
        return found

    def _create(self, request: Request, body: Json, now: float) -> _Object:
        model, project = body["model"], _project(request)
        if not model.startswith(f"{project}publishers/" if project else "models/"):
            raise RefusedError(400, "model: unexpected model name format")
        rules = self._rulebook.rules_for(request.upstream, "gemini", model.rpartition("/")[2])
        if rules.storage_price is None:
            raise RefusedError(400, "This model is not supported for createCachedContent")
        tokens = _tokens_in(json.dumps({"contents": [], **body}).encode(), rules)
        if tokens < rules.explicit_min_tokens:
            counts = f"total_token_count={tokens}, min_total_token_count={rules.explicit_min_tokens}"
            raise RefusedError(400, f"Cached content is too small. {counts}")
        name = f"{project}cachedContents/sim{next(self._serials)}"
        created = _Object(name, _owner(request), model, body.get("displayName", ""), rules, tokens, now)
        self._keep(created, _expiry(body, now), now)
        self._objects[_id(name)] = created
        self.cost += price.input if (price := cost_of(Usage(tokens), rules, now)) else 0.0
        return created

    def _update(self, found: _Object, body: Json, now: float) -> _Object:
        if not body or body.keys() - {"ttl", "expireTime"}:
            raise RefusedError(400, "Only the expiry of a CachedContent can be updated")
        self._keep(found, _expiry(body, now), now)
        return found

    def _keep(self, kept: _Object, expires: float, now: float) -> None:
        if expires <= now or (kept.name.startswith("projects/") and expires < now + _LEAST_ON_VERTEX):
            raise RefusedError(400, "The lifetime is too short")
        self.cost += kept.tokens / 1e6 * (expires - kept.expires) / 3600 * (kept.rules.storage_price or 0.0)
        kept.expires = expires

    def _list(self, request: Request) -> Json:
        query = {name: int(values[0]) for name, values in parse_qs(request.query).items() if name.startswith("page")}
        start = query.get("pageToken", 0)
        end = start + min(query.get("pageSize") or _PAGE_SIZE, _LARGEST_PAGE)
        own = [each.described() for each in self._objects.values() if each.owner == _owner(request)]
        page = {"cachedContents": own[start:end], "nextPageToken": str(end) if end < len(own) else ""}
        return {name: value for name, value in page.items() if value}


def is_simulated(name: object) -> bool:
    """Recorded traffic names objects of the real provider's, which are taken on trust."""
    return isinstance(name, str) and _id(name).startswith("sim")


def _id(name: str) -> str:
    return name.rpartition("/")[2]


def _project(request: Request) -> str:
    found = _PROJECT.search(request.path)
    return found[0] if found else ""


def _owner(request: Request) -> str:
    return _project(request) or credential_of(request)


def _tokens_in(body: bytes, rules: CacheRules) -> int:
    return Prefixes(read_prompt("gemini", "", {}, body, rules), rules).total


def _expiry(body: Json, now: float) -> float:
    if "expireTime" in body:
        if "ttl" in body:
            raise RefusedError(400, "Only one of ttl and expireTime may be set")
        return datetime.fromisoformat(body["expireTime"]).timestamp()
    ttl = body.get("ttl", f"{_DEFAULT_LIFETIME}s")
    if not re.fullmatch(r"\d{1,9}(?:\.\d+)?s", ttl):
        raise RefusedError(400, "Invalid value at 'ttl': a duration must end with 's'")
    return now + float(ttl[:-1])
