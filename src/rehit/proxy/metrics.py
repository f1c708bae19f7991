"""Prometheus metrics. A request only adds to a few numbers; the library is loaded, and formats them, at a scrape."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from copy import copy
from itertools import accumulate
from typing import TYPE_CHECKING

from rehit.prompt import Record
from rehit.proxy.logs import printable

if TYPE_CHECKING:
    from prometheus_client import Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
MOST_NAMES = 50
OTHER = "(other)"

_LONGEST_NAME = 128
_SECONDS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0)
_MODEL = ("upstream", "model")
_COUNTERS = {
    "requests": ("Requests that rehit read, by class of status.", (*_MODEL, "status")),
    "tokens": ("Billed tokens: read, written, uncached or output.", (*_MODEL, "type")),
    "cost_dollars": ("Billed tokens at list prices, rehit's own spending included.", _MODEL),
    "input_cost_dollars": ("The part of the cost that is not callers' output.", _MODEL),
    "direct_input_cost_dollars": ("Estimate of the input cost without rehit.", _MODEL),
    "own_cost_dollars": ("What rehit spent of its own accord.", ("kind",)),
    "unpriced_requests": ("Requests with unknown usage or price, which add to no cost.", _MODEL),
    "label_requests": ("Requests by the caller's label.", ("label",)),
    "label_cost_dollars": ("Cost by the caller's label.", ("label",)),
    "misses": ("Cache misses.", ("cause",)),
    "lost_dollars": ("Estimate of what the misses cost.", ("cause",)),
    "changes": ("Requests that rehit changed, by change.", ("change",)),
    "restraints": ("Requests on which something held rehit back.", ("restraint",)),
}


class _Names:
    """Callers choose these names, so only the first few get series of their own."""

    def __init__(self) -> None:
        self._shown: dict[str, str] = {}

    def shown(self, name: str, may_add: bool) -> str:
        name = name[:_LONGEST_NAME]
        if may_add and name not in self._shown and len(self._shown) < MOST_NAMES:
            self._shown[name] = printable(name)
        return self._shown.get(name, OTHER)


class Counts:
    def __init__(self) -> None:
        self.counters: defaultdict[tuple[str, ...], float] = defaultdict(float)
        """By the counter's name, then the values of its labels."""
        self.durations: Counter[int] = Counter()
        self.seconds = 0.0

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

        families = {
            name: CounterMetricFamily(f"rehit_{name}", meaning, labels=labels)
            for name, (meaning, labels) in _COUNTERS.items()
        }
        for (name, *labels), value in sorted(self.counters.items()):
            families[name].add_metric(labels, value)
        yield from families.values()
        counts = accumulate(self.durations[index] for index in range(len(_SECONDS) + 1))
        buckets = list(zip((*map(str, _SECONDS), "+Inf"), counts, strict=True))
        meaning = "From a request's arrival to the end of its response."
        yield HistogramMetricFamily("rehit_request_duration_seconds", meaning, buckets, self.seconds)

    def exposition(self) -> bytes:
        from prometheus_client import generate_latest

        return generate_latest(self)


class Metrics:
    """Use it from one thread."""

    def __init__(self) -> None:
        self._counts = Counts()
        self._models, self._labels = _Names(), _Names()

    def add(self, record: Record) -> None:
        counters = self._counts.counters
        served = 0 < record.status < 400  # Misspelt models and wrong keys must not use up the names.
        source = (record.upstream, self._models.shown(record.model, served))
        label = self._labels.shown(record.label, served)
        if record.cost is not None and record.input_cost is not None:
            counters["cost_dollars", *source] += record.cost
            counters["label_cost_dollars", label] += record.cost
            counters["input_cost_dollars", *source] += record.input_cost
            direct = record.direct_input_cost
            counters["direct_input_cost_dollars", *source] += record.input_cost if direct is None else direct
        if record.kind == "request":
            self._add_request(record, source, label)
        else:
            counters["own_cost_dollars", record.kind] += record.cost or 0

    def snapshot(self) -> Counts:
        """Return a copy that another thread may read."""
        counts = copy(self._counts)
        counts.counters, counts.durations = counts.counters.copy(), counts.durations.copy()
        return counts

    def _add_request(self, record: Record, source: tuple[str, str], label: str) -> None:
        counters = self._counts.counters
        counters["requests", *source, f"{record.status // 100}xx" if record.status else "none"] += 1
        counters["label_requests", label] += 1
        counters["unpriced_requests", *source] += record.cost is None
        self._counts.durations[bisect_left(_SECONDS, record.duration)] += 1
        self._counts.seconds += record.duration
        if usage := record.usage:
            read, written = usage.cache_read_tokens, usage.cache_write_tokens
            counters["tokens", *source, "read"] += read
            counters["tokens", *source, "written"] += written
            counters["tokens", *source, "uncached"] += max(usage.input_tokens - read - written, 0)
            counters["tokens", *source, "output"] += usage.output_tokens
        if record.miss_cause:
            counters["misses", record.miss_cause] += 1
            counters["lost_dollars", record.miss_cause] += max(record.miss_cost or 0, 0)
        for change in record.changes:
            counters["changes", change] += 1
        if record.restraint:
            counters["restraints", record.restraint] += 1
