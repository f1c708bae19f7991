"""Sums transcripts by client: hit rate, cost, and what was lost when an entry expired during a pause."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from rehit.errors import UserError
from rehit.policy import Profile, Upstream
from rehit.prompt import Usage, WireName
from rehit.providers.prices import cost_of
from rehit.providers.rulebook import Rulebook
from rehit.providers.rules import CacheRules
from rehit.report.window import Window
from rehit.transcripts.finding import files_in, usual_folders
from rehit.transcripts.lines import lines_in
from rehit.transcripts.replies import Reply, replies_in

_PROVIDERS: dict[str, tuple[Profile, WireName]] = {
    "anthropic": ("anthropic", "anthropic"),
    "amazon-bedrock": ("bedrock", "anthropic"),
    "openai": ("openai", "responses"),
    "openai-codex": ("openai", "responses"),
    "azure-openai-responses": ("azure", "responses"),
    "google": ("gemini", "gemini"),
    "google-vertex": ("vertex", "gemini"),
    "openrouter": ("openrouter", "chat"),
    "deepseek": ("deepseek", "chat"),
}


class ClientTotals(Struct):
    client: str
    requests: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    hit_rate: float = 0.0
    cost: float | None = None
    unknown_price: int = 0
    expiries: int = 0
    """Requests that came after their cache entry's lifetime, and did not read it."""
    expired_tokens: int = 0
    expiry_cost: float | None = 0.0
    """Estimate of what those tokens cost beyond reading them. None if no expiry has a price."""


class Transcripts(Struct, frozen=True):
    files: int
    """Those that hold usage."""
    clients: list[ClientTotals]
    notes: list[str]
    """What could not be read."""


class _Held(NamedTuple):
    """What a thread's last request left in the cache."""

    time: float
    tokens: int
    lifetime: int


def read_transcripts(
    named: Sequence[Path], rulebook: Rulebook, window: Window, *, or_usual: bool
) -> Transcripts | None:
    """Return None if there are none. Raises `UserError` if that is so of the paths that the user has named."""
    found = _summarise(named or (usual_folders() if or_usual else ()), _Tally(rulebook, window))
    if named and not found.files:
        cause = found.notes[0] if found.notes else ", ".join(map(str, named))
        raise UserError(f"--transcripts: no usage of Claude Code or Pi was found in {cause}")
    return found if found.files or found.notes else None


def _summarise(paths: Sequence[Path], tally: "_Tally") -> Transcripts:
    files = 0
    notes: list[str] = []
    for path in dict.fromkeys(path.absolute() for path in files_in(paths, notes)):
        replies = replies_in(lines_in(path, notes))
        files += bool(replies)
        tally.add_file(replies)
    return Transcripts(files, [totals for _, totals in sorted(tally.clients.items())], notes)


class _Tally:
    def __init__(self, rulebook: Rulebook, window: Window) -> None:
        self._rulebook, self._window = rulebook, window
        self._counted: set[int] = set()
        self.clients: dict[str, ClientTotals] = {}

    def add_file(self, replies: Sequence[Reply]) -> None:
        threads: dict[tuple[str, str], _Held] = {}
        for reply in replies:
            rules, thread = self._rules(reply), (reply.thread, reply.model)
            held = threads.get(thread)
            # A copy is not counted again, but it still says what the next request could have read.
            identity = hash((reply.identity, reply.usage.input_tokens))
            if identity not in self._counted and self._is_wanted(reply.time or 0):
                self._counted.add(identity)
                totals = self.clients.setdefault(reply.client, ClientTotals(reply.client))
                _add_bill(totals, reply, rules)
                _add_expiry(totals, reply, rules, held)
            if reply.thread and reply.time is not None:
                threads[thread] = _Held(reply.time, _cached(reply.usage, rules), _lifetime(reply.usage, rules, held))

    def _is_wanted(self, time: float) -> bool:
        since, until = self._window
        return (since is None or time >= since) and (until is None or time < until)

    def _rules(self, reply: Reply) -> CacheRules:
        profile, wire = _PROVIDERS.get(reply.provider, ("generic", "chat"))
        return self._rulebook.rules_for(Upstream(name=profile, profile=profile), wire, reply.model)


def _add_bill(totals: ClientTotals, reply: Reply, rules: CacheRules) -> None:
    usage = reply.usage
    totals.requests += 1
    totals.input_tokens += usage.input_tokens
    totals.cache_read_tokens += usage.cache_read_tokens
    totals.cache_write_tokens += usage.cache_write_tokens
    totals.output_tokens += usage.output_tokens
    totals.hit_rate = totals.cache_read_tokens / totals.input_tokens
    listed = cost_of(usage, rules, reply.time or 0)
    if (cost := listed.input + listed.output if listed else reply.stated_cost) is None:
        totals.unknown_price += 1
    else:
        totals.cost = round((totals.cost or 0) + cost, 12)


def _add_expiry(totals: ClientTotals, reply: Reply, rules: CacheRules, held: _Held | None) -> None:
    usage = reply.usage
    if held is None or reply.time is None or reply.time - held.time <= held.lifetime:
        return
    lost = held.tokens - usage.cache_read_tokens
    # A prompt that got shorter was rewound or trimmed, and might have missed at any time.
    if usage.input_tokens < held.tokens or lost < max(rules.min_tokens, 1):
        return
    billed, warm = (cost_of(each, rules, reply.time) for each in (usage, _had_it_read(usage, lost)))
    if billed and warm:
        totals.expiry_cost = round((totals.expiry_cost or 0) + billed.input - warm.input, 12)
    elif not totals.expiries:
        totals.expiry_cost = None
    totals.expiries += 1
    totals.expired_tokens += lost


def _had_it_read(usage: Usage, lost: int) -> Usage:
    written = max(usage.cache_write_tokens - lost, 0)
    read, long = usage.cache_read_tokens + lost, max(usage.long_write_tokens - lost, 0)
    return replace(usage, cache_read_tokens=read, cache_write_tokens=written, long_write_tokens=long)


def _cached(usage: Usage, rules: CacheRules) -> int:
    """A provider that bills no writes does not say what it keeps. An unknown one has to show that it keeps any."""
    keeps_all = rules.matching == "prefix" and rules.caches and (rules.known or usage.cache_read_tokens)
    return usage.input_tokens if keeps_all else usage.cache_read_tokens + usage.cache_write_tokens


def _lifetime(usage: Usage, rules: CacheRules, held: _Held | None) -> int:
    if usage.long_write_tokens:
        return rules.long.seconds if rules.long else 3600
    return held.lifetime if held and not usage.cache_write_tokens else rules.short.seconds
