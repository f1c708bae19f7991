"""Gemini's explicit caches: finds, creates and extends a request's object, and does without one that is gone."""

import threading
from collections.abc import Callable
from hashlib import sha256
from urllib.parse import urlencode

from msgspec import structs

from rehit.engine.layouts import Doing
from rehit.engine.spending import Spend
from rehit.plan.explicit import LIFETIME, Account, Prefix, Tariff
from rehit.plan.job import Job, Plan
from rehit.prompt import Usage
from rehit.providers.prices import cost_of
from rehit.providers.rules import CacheRules
from rehit.recent import Recent
from rehit.scopes import credential_of, is_by_project
from rehit.steps import Ask, Reply, Request, Send
from rehit.wire.cached_contents import Collection, collection_for, read_object, read_page, referring_to, static_part

_DISPLAY_PREFIX = "rehit-"
_TTL = f"{LIFETIME}s"
_TIMEOUT = 10.0
_MOST_PAGES = 5
_MAY_MEAN_GONE = (400, 403, 404)
_ESTIMATE_MARGIN = 0.7
_MILLION = 1_000_000


class ExplicitCaches:
    """What one engine knows of them, under keyed hashes."""

    def __init__(self, label: Callable[[str], str], lock: threading.Lock) -> None:
        self._label, self._lock = label, lock
        self._accounts: Recent[str, Account] = Recent(4_000)
        self._prefixes: Recent[str, Prefix] = Recent(20_000)

    def use_for(self, request: Request, job: Job, plan: Plan, spends: list[Spend]) -> "CacheUse | None":
        """Return None where an object is out of the question."""
        rules, prefixes = job.rules, plan.prefixes
        tokens = prefixes.through(prefixes.head - 1)
        if job.prompt.provider_history or not job.prompt.turns or tokens < rules.explicit_min_tokens * _ESTIMATE_MARGIN:
            return None
        tariff, collection = _tariff(rules, job.now), collection_for(request.path)
        if tariff is None or collection is None:
            return None
        # Keys that share a configured scope may belong to different projects, and an object to only one.
        credential = "" if is_by_project(request) else credential_of(request)
        owner = self._label(f"{job.scope} {collection.path} {credential}")
        content = sha256(static_part(plan.body or job.body)).hexdigest()
        display_name = _DISPLAY_PREFIX + self._label(f"{owner} {collection.model} {content}")
        with self._lock:
            account = self._accounts.get(owner) or self._accounts.put(owner, Account())
            prefix = self._prefixes.get(display_name) or self._prefixes.put(display_name, Prefix(account, tokens))
        return CacheUse(job, plan, prefix, display_name, collection, tariff, self._lock, spends)


class CacheUse:
    """One request's dealings with the object for its prefix."""

    def __init__(
        self,
        job: Job,
        plan: Plan,
        prefix: Prefix,
        display_name: str,
        collection: Collection,
        tariff: Tariff,
        lock: threading.Lock,
        spends: list[Spend],
    ) -> None:
        self._prefix, self._display_name, self._collection = prefix, display_name, collection
        self._tariff, self._lock, self._spends = tariff, lock, spends
        self._body, self._now, self._least_tokens = plan.body or job.body, job.now, job.rules.explicit_min_tokens
        self._static_share = plan.prefixes.through(plan.prefixes.head - 1) / plan.prefixes.total
        self.is_read = False

    def send(self, uncached: bytes | None) -> Doing[Reply]:
        name = yield from self._obtain()
        if name:
            cached: Reply = yield Send(referring_to(name, self._body))
            if cached.status not in _MAY_MEAN_GONE:
                self.is_read = True
                return cached
        reply: Reply = yield Send(uncached)
        # A bad key or a bad request fails both ways, and says nothing of the object.
        if name and reply.status < 400 and self._prefix.name == name:
            self._prefix.lose(self._now)
        return reply

    def settle(self, usage: Usage, direct: Usage, answered_at: float) -> Usage:
        """Take in the bill, and return `direct` with implicit hits only as often as they were seen to come."""
        prefix = self._prefix
        with self._lock:
            if not self.is_read:
                if not prefix.is_live(self._now):
                    prefix.tokens = round(usage.input_tokens * self._static_share)
                prefix.note_direct(usage, self._tariff, self._now, answered_at)
                return direct
            prefix.note_read(usage, self._tariff, self._now)
        at_best = (
            direct.input_tokens if direct.cache_read_tokens >= usage.cache_read_tokens else direct.cache_read_tokens
        )
        return structs.replace(direct, cache_read_tokens=round(at_best * prefix.implicit_rate))

    def _obtain(self) -> Doing[str]:
        """Return the name of the object to read, or nothing."""
        prefix = self._prefix
        with self._lock:
            is_mine, prefix.is_busy = not prefix.is_busy, True
        if is_mine:
            try:
                yield from self._maintain()
            finally:
                prefix.is_busy = False
        return prefix.name if prefix.is_live(self._now) and self._gain() > 0 else ""

    def _maintain(self) -> Doing[None]:
        prefix, now = self._prefix, self._now
        if not prefix.is_live(now):
            is_fit = prefix.tokens >= self._least_tokens
            is_wanted = is_fit and prefix.pays_to_create(self._gain(), self._tariff, now)
            if is_wanted or prefix.account.listed is None:  # Another replica, or an earlier process, may have one.
                yield from self._list()
            if found := (prefix.account.listed or {}).pop(self._display_name, None):
                prefix.hold(*found, now)
            if is_wanted and not prefix.is_live(now):
                yield from self._create()
        if prefix.is_live(now) and prefix.pays_to_extend(self._gain(), self._tariff, now):
            yield from self._extend()

    def _list(self) -> Doing[None]:
        listed = self._prefix.account.listed = {}
        query = {"pageSize": "1000"}
        for _ in range(_MOST_PAGES):
            reply = yield Ask("GET", self._collection.path, query=urlencode(query), timeout=_TIMEOUT)
            page = read_page(reply.body)
            for each in page.cached_contents:
                if each.display_name.startswith(_DISPLAY_PREFIX) and each.expire_time:
                    found = (each.name, each.expire_time.timestamp())
                    listed[each.display_name] = max(found, listed.get(each.display_name, found), key=lambda it: it[1])
            if not page.next_page_token:
                return
            query["pageToken"] = page.next_page_token

    def _create(self) -> Doing[None]:
        prefix = self._prefix
        body = static_part(self._body, model=self._collection.model, displayName=self._display_name, ttl=_TTL)
        reply = yield Ask("POST", self._collection.path, body, timeout=_TIMEOUT)
        created = read_object(reply.body) if reply.status == 200 else None
        if created:
            prefix.tokens = created.usage_metadata.total_token_count or prefix.tokens
            prefix.hold(created.name, self._now + LIFETIME, self._now)
        else:
            prefix.back_off(self._now)
        if reply.status < 300:  # With no answer, it may have been made all the same.
            self._spend(self._tariff.creation(prefix.tokens), Usage(prefix.tokens), reply.status)

    def _extend(self) -> Doing[None]:
        prefix, expires = self._prefix, self._now + LIFETIME
        reply = yield Ask("PATCH", self._collection.path_of(prefix.name), b'{"ttl":"%s"}' % _TTL.encode(), "", _TIMEOUT)
        if reply.status == 200:
            added, prefix.expires = expires - max(prefix.expires, self._now), expires
            self._spend(self._tariff.storage(prefix.tokens, added), Usage(), reply.status)
        else:
            prefix.back_off(self._now)

    def _gain(self) -> float:
        return self._prefix.gain(round(self._prefix.tokens / self._static_share), self._tariff)

    def _spend(self, cost: float, usage: Usage, status: int) -> None:
        with self._lock:
            self._prefix.account.balance -= cost
        self._spends.append(Spend("storage", self._now, cost, usage, status))


def _tariff(rules: CacheRules, now: float) -> Tariff | None:
    probe = Usage(1000)
    if rules.storage_price is None or (cost := cost_of(probe, rules, now)) is None:
        return None
    price = cost.input / probe.input_tokens
    return Tariff(price, price * (1 - rules.read), rules.storage_price / _MILLION / 3600)
