"""Compares rehit's token estimates and its cache model with what providers really billed.

    python benchmarks/calibration.py WORKLOADS [--misses]

WORKLOADS holds recorded/ and agents/: public traffic from pydantic-ai, rig, Mirascope, crewAI, OpenLLMetry,
home-assistant-datasets, pi-mono and tau2-bench. docs/calibration.md has the credits and explains the tables.
"""

import argparse
import json
import lzma
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles

from rehit.cache import ProviderCache
from rehit.errors import UnreadableError
from rehit.policy import Upstream
from rehit.prompt import Json, Kind, Prompt, Usage
from rehit.providers.rulebook import Rulebook
from rehit.wire import model_of, read_prompt, wire_for
from rehit.wire.usage import usage_of

PROVIDERS = {"anthropic": "anthropic", "chat": "openai", "responses": "openai", "gemini": "gemini"}
LARGE = 1024
SHARE_TOLERANCE = 0.05


@dataclass(frozen=True)
class Sample:
    """One request: what it was billed, and what the model makes of it."""

    file: str
    session: str
    provider: str
    billed: Usage
    simulated: Usage
    characters: int
    text_only: bool

    @property
    def held_out(self) -> bool:
        """The token weights were fitted without these sessions."""
        return zlib.crc32(self.session.encode()) % 3 == 0

    @property
    def token_error(self) -> float:
        return abs(self.simulated.input_tokens / self.billed.input_tokens - 1)

    @property
    def outcome_agrees(self) -> bool:
        return bool(self.billed.cache_read_tokens) == bool(self.simulated.cache_read_tokens)

    @property
    def agrees(self) -> bool:
        return self.outcome_agrees and abs(read_share(self.billed) - read_share(self.simulated)) <= SHARE_TOLERANCE


@dataclass(frozen=True)
class CacheScore:
    requests: int
    billed_hits: int
    simulated_hits: int
    hits_found: int
    outcome_right: float
    outcome_and_share_right: float
    delivered: float
    """Over the simulated hits, the tokens billed as read for each token simulated as read."""


def read_share(usage: Usage) -> float:
    return usage.cache_read_tokens / max(1, usage.input_tokens)


def simulate(file: Path) -> Iterator[Sample]:
    """Replay a file with a cache for each session. Requests that have no usage still warm it."""
    rulebook, cache = Rulebook(), ProviderCache()
    with lzma.open(file, "rt", encoding="utf-8") as lines:
        for entry in map(json.loads, lines):
            path, body = entry["path"], json.dumps(entry["body"], ensure_ascii=False).encode()
            if (wire := wire_for(path)) is None:
                continue
            provider = PROVIDERS[wire]
            try:
                rules = rulebook.rules_for(Upstream(name=provider, profile=provider), wire, model_of(wire, path, body))
                prompt = read_prompt(wire, path, entry.get("headers") or {}, body, rules)
            except UnreadableError as error:
                print(f"left out: {file.name}, {entry['session']}: {error}", file=sys.stderr)
                continue
            # A session's calls ran one after another, so each could read what the one before it wrote.
            simulated = cache.send(entry["session"], prompt, rules, entry["time"], entry["time"])
            billed = usage_of(wire, entry.get("usage"))
            if billed and billed.input_tokens:
                text_only = is_text_only(prompt, entry["body"])
                yield Sample(file.name, entry["session"], provider, billed, simulated, len(body), text_only)


def is_text_only(prompt: Prompt, body: Json) -> bool:
    """No media, and nothing that the provider fetches, runs or keeps on its own side."""
    kinds = {block.kind for turn in prompt.turns for block in turn.blocks}
    hidden = prompt.provider_history or "mcp_servers" in body or "web_search_options" in body
    tools = body.get("tools") or []
    functions_only = all(map(is_function, tools if isinstance(tools, list) else [tools]))
    return functions_only and not hidden and kinds.isdisjoint({Kind.MEDIA, Kind.OTHER})


def is_function(tool: Json) -> bool:
    declares = all(key.startswith("function") for key, value in tool.items() if value is not None)
    return declares or "input_schema" in tool or tool.get("type") == "function"


def large_text_requests(samples: Iterable[Sample], provider: str) -> list[Sample]:
    return [s for s in samples if s.provider == provider and s.text_only and s.billed.input_tokens >= LARGE]


def cold_starts(samples: Iterable[Sample], provider: str) -> list[Sample]:
    """The provider's cache recordings, less those that open with a hit on something that was not recorded."""
    sessions = defaultdict(list)
    for sample in samples:
        if sample.file == f"cache-{provider}.jsonl.xz":
            sessions[sample.session].append(sample)
    return [sample for session in sessions.values() if not session[0].billed.cache_read_tokens for sample in session]


def score(samples: list[Sample]) -> CacheScore:
    hits = [s for s in samples if s.simulated.cache_read_tokens]
    return CacheScore(
        requests=len(samples),
        billed_hits=sum(bool(s.billed.cache_read_tokens) for s in samples),
        simulated_hits=len(hits),
        hits_found=sum(bool(s.billed.cache_read_tokens) for s in hits),
        outcome_right=sum(s.outcome_agrees for s in samples) / len(samples),
        outcome_and_share_right=sum(s.agrees for s in samples) / len(samples),
        delivered=sum(s.billed.cache_read_tokens for s in hits)
        / max(1, sum(s.simulated.cache_read_tokens for s in hits)),
    )


def load(folder: Path) -> list[Sample]:
    return [sample for file in sorted(folder.glob("*.jsonl.xz")) for sample in simulate(file)]


def print_table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in row), "|")
    print()


def token_rows(groups: dict[str, list[Sample]]) -> Iterator[list[object]]:
    for provider in dict.fromkeys(PROVIDERS.values()):
        for name, samples in groups.items():
            large = large_text_requests(samples, provider)
            if len(large) > 1:
                errors = [s.token_error for s in large]
                held_out = [s.token_error for s in large if s.held_out]
                naive = median(abs(s.characters / 4 / s.billed.input_tokens - 1) for s in large)
                worst_tenth = quantiles(errors, n=10, method="inclusive")[-1]
                unseen = f"{median(held_out):.1%} of {len(held_out)}" if held_out else "none"
                yield [provider, name, len(large), median(errors), worst_tenth, unseen, naive]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", type=Path)
    parser.add_argument("--misses", action="store_true", help="also list the requests that the cache model gets wrong")
    arguments = parser.parse_args()
    groups = {name: load(arguments.workloads / name) for name in ("recorded", "agents")}
    cold = {provider: cold_starts(groups["recorded"], provider) for provider in dict.fromkeys(PROVIDERS.values())}
    if not all(cold.values()):
        parser.error(f"{arguments.workloads / 'recorded'} lacks a cache-PROVIDER.jsonl.xz for each provider")

    header = ["Provider", "Traffic", "Requests", "Median error", "90th percentile", "Held out", "Body bytes / 4"]
    print_table(header, token_rows(groups))
    header = ["Provider", "Requests", "Billed hits", "Simulated hits", "In both", "Hit or miss right"]
    header += ["And share within 5 points", "Simulated reads delivered"]
    print_table(header, ([provider, *vars(score(samples)).values()] for provider, samples in cold.items()))
    if arguments.misses:
        wrong = (s for samples in cold.values() for s in samples if not s.agrees)
        header = ["Session", "Billed read / prompt", "Simulated read / prompt"]
        shown = "{0.cache_read_tokens} / {0.input_tokens}".format
        print_table(header, ([s.session, shown(s.billed), shown(s.simulated)] for s in wrong))


if __name__ == "__main__":
    main()
