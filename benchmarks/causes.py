"""Plants causes of misses in generated traffic, and scores the diagnosis against the generator's own labels.

python -m benchmarks.causes [--seed N] [--users N]
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

from benchmarks.planting import FAULTS, TARGETS, Planted, traffic
from benchmarks.tables import print_header, print_row
from rehit.cache import Marking, Prefixes, ProviderCache
from rehit.diagnose.diagnoser import Diagnoser
from rehit.diagnose.sent import Sent
from rehit.engine.priming import only_warms
from rehit.explain.logs import explain_log
from rehit.providers.rulebook import Rulebook
from rehit.replay.calls import call_of
from rehit.replay.entry import Entry

_TARGET = 0.98


class Scored(NamedTuple):
    planted: Planted
    found: list[tuple[str, str]]

    @property
    def is_right(self) -> bool:
        return self.found == self.planted.labels


def scored(planted: Iterable[Planted]) -> list[Scored]:
    """Diagnose the requests as one log, in which all applications and their users take turns."""
    results = [Scored(each, []) for each in sorted(planted, key=lambda each: each.entry.time)]
    for miss in explain_log(each.planted.entry for each in results).misses:
        results[miss.request - 1].found.append((miss.cause, miss.path))
    return results


def microseconds_on_a_hit(size: int) -> float:
    """Return the median over a conversation that grows from about `size` bytes, by turns of 1 KB."""
    cache, rulebook, times = ProviderCache(), Rulebook(), []
    diagnoser = Diagnoser(cache, only_warms)
    texts = [f"Message {number}. " + "word " * 200 for number in range(size // 1024 + 1)]
    for step in range(200):
        if step % 4 == 0:  # A new conversation, so that the size stays near.
            texts = [f"Conversation {step}.", *texts[1 : size // 2048 * 2 - 1]]
        texts += [f"Reply {step}. " + "word " * 200, f"Question {step}."]
        messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
        body = {"model": "claude-sonnet-4-6", "system": "Help.", "cache_control": {"type": "ephemeral"}}
        entry = Entry(step, "", "/v1/messages", json.dumps({**body, "messages": messages}).encode())
        call = call_of(entry, (), rulebook)
        assert call
        prefixes = Prefixes(call.prompt, call.rules)
        marking = Marking.of(prefixes)
        sent = Sent(prefixes, marking, call.rules, "", step, step, cache.quote(prefixes, marking, call.rules, step))
        start = time.perf_counter()
        diagnoser.diagnose(sent, entry.body)
        if step % 4:
            times.append(time.perf_counter() - start)
        cache.serve(prefixes, marking, call.rules, step, step)
    return median(times) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--users", type=int, default=6)
    parser.add_argument("--wrong", action="store_true", help="list each wrong diagnosis")
    arguments = parser.parse_args()
    results = scored(traffic(FAULTS, TARGETS, arguments.seed, arguments.users))
    tidy = [each for each in results if each.planted.fault == "tidy"]
    # A finding on a request without a label counts as a wrong one.
    judged = [each for each in results if each.planted.fault != "tidy" and (each.planted.labels or each.found)]
    counts = Counter(each.planted.fault for each in judged)
    right = Counter(each.planted.fault for each in judged if each.is_right)
    print_header("Planted", "Misses", "Right cause and place")
    for fault, count in counts.items():
        print_row([fault, str(count), f"{right[fault] / count:.1%}"])
    share, findings = right.total() / counts.total(), sum(bool(each.found) for each in tidy)
    print_row(["all", str(counts.total()), f"{share:.1%}"])
    print(f"\nFindings on {len(tidy)} tidy requests: {findings}")
    print(f"On a hit: {microseconds_on_a_hit(8192):.0f} µs at 8 KB, {microseconds_on_a_hit(2**20):.0f} µs at 1 MB")
    for each in results if arguments.wrong else ():
        if not each.is_right:
            print(each.planted.fault, each.planted.entry.session, each.planted.labels, "found", each.found)
    raise SystemExit(share < _TARGET or findings > 0)


if __name__ == "__main__":
    main()
