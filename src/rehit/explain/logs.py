"""Diagnoses a log as it was written, against a simulated cache."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import structs

from rehit.cache import Marking, Prefixes, ProviderCache
from rehit.diagnose.causes import ADVICE
from rehit.diagnose.diagnoser import Diagnoser
from rehit.diagnose.sent import Miss, Sent
from rehit.engine.priming import only_warms
from rehit.errors import UserError
from rehit.explain.result import Explanation, Finding, ranked
from rehit.policy import Upstream
from rehit.providers.rulebook import Rulebook
from rehit.replay.calls import Call, call_of
from rehit.replay.entry import NOMINAL_GAP, Entry
from rehit.replay.log import Log
from rehit.replay.timing import REPLY_DELAY, with_reply_times
from rehit.scopes import scope_of

_CAPACITY = 128_000_000


def explain_log(
    entries: Iterable[Entry],
    rulebook: Rulebook | None = None,
    upstreams: Sequence[Upstream] = (),
    *,
    prefill_rate: float | None = None,
    in_sequence: bool = False,
) -> Explanation:
    """`entries` are in time order. With `in_sequence`, each is compared with the one before it."""
    rulebook, run, skipped = rulebook or Rulebook(), _Run(prefill_rate, in_sequence), 0
    calls = ((entry, call_of(entry, upstreams, rulebook)) for entry in entries)
    for timed in with_reply_times(calls, REPLY_DELAY):
        if timed.call:
            run.play(timed.entry, timed.call, timed.replied_at)
        else:
            skipped += 1
            if skipped == 1 and timed.entry.line:
                run.notes[f"the first that is left out is on line {timed.entry.line}"] = None
    return Explanation(
        figures="simulated",
        requests=len(run.lines),
        skipped=skipped,
        input_tokens=run.input_tokens,
        cache_read_tokens=run.read_tokens,
        hit_rate=run.read_tokens / run.input_tokens if run.input_tokens else None,
        causes=ranked(run.findings),
        misses=run.findings,
        notes=list(run.notes),
    )


def pair_of(first: Path, second: Path) -> list[Entry]:
    """Read two files of one request each. The second is taken to be sent soon after the first, unless both say when."""
    earlier, later = _only_entry(first), _only_entry(second)
    if not 0 < earlier.time <= later.time:
        earlier = structs.replace(earlier, time=max(later.time - NOMINAL_GAP, 0))
        later = structs.replace(later, time=earlier.time + NOMINAL_GAP)
    return [earlier, later]


def _only_entry(path: Path) -> Entry:
    log = Log(path)
    if len(log) > 1:
        raise UserError(f"{path} holds {len(log):,} requests; give one log, or two files of one request each")
    return next(iter(log))


class _Run:
    def __init__(self, prefill_rate: float | None, in_sequence: bool) -> None:
        self._cache = ProviderCache()
        self._diagnoser = Diagnoser(self._cache, only_warms, _CAPACITY)
        self._prefill_rate, self._in_sequence = prefill_rate, in_sequence
        self._previous: Sent | None = None
        self.lines: list[int] = []
        self.findings: list[Finding] = []
        self.notes: dict[str, None] = {}
        self.input_tokens = self.read_tokens = 0

    def play(self, entry: Entry, call: Call, replied_at: float) -> None:
        scope, rules, now = scope_of(call.request), call.rules, entry.time
        prefixes = Prefixes(call.prompt, rules, scope)
        marking = Marking.of(prefixes)
        usage = self._cache.quote(prefixes, marking, rules, now)
        sent = Sent(prefixes, marking, rules, scope, now, now if self._in_sequence else replied_at, usage)
        self.lines.append(entry.line)
        misses = self._diagnoser.diagnose(sent, entry.body, self._previous)
        self._cache.serve(prefixes, marking, rules, now, sent.answered_at)
        self._previous = sent if self._in_sequence else None
        self.findings += [self._finding(miss, entry, sent) for miss in misses]
        self.input_tokens += usage.input_tokens
        self.read_tokens += usage.cache_read_tokens
        if not rules.caches:
            self.notes[f"{rules.model!r} has no prompt cache at this upstream and in this format"] = None
        elif call.prompt.provider_history:
            self.notes["requests whose history the provider keeps are not diagnosed"] = None

    def _finding(self, miss: Miss, entry: Entry, sent: Sent) -> Finding:
        return Finding(
            request=sent.number,
            line=entry.line or None,
            earlier_line=(miss.earlier and self.lines[miss.earlier - 1]) or None,
            time=entry.time,
            model=sent.rules.model,
            cause=miss.cause.value,
            path=miss.path,
            detail=miss.detail,
            tokens=miss.tokens,
            at=miss.at,
            cost=miss.cost,
            seconds=miss.tokens / self._prefill_rate if self._prefill_rate else None,
            fix=ADVICE[miss.cause].fix,
            diff=miss.diff,
        )
