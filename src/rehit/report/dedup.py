"""Sums a sender's dedup-stats.jsonl. Its savings are bytes on the way to the gateway, not money."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from rehit.errors import UserError
from rehit.report.text import percent, printable

_EXPECTED_SHARE = 0.9
_Count = Annotated[int, Meta(ge=0)]


class _Row(Struct, frozen=True):
    length: _Count
    deduped: bool
    hash: str | None = None
    reason: str | None = None
    sent: _Count | None = None


class DedupSummary(Struct, kw_only=True):
    turns: int = 0
    changes: int = 0
    prompt_bytes: int = 0
    sent_bytes: int = 0
    share_saved: float | None = None
    reasons: dict[str, int] = {}
    unreadable_lines: int = 0
    warning: str | None = None


def summarise_dedup(path: Path) -> DedupSummary:
    try:
        with path.open(encoding="utf-8-sig") as lines:
            return _summarise(lines)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def describe_dedup(summary: DedupSummary) -> Iterator[str]:
    yield f"System prompt dedup: {summary.turns:,} turns, {summary.changes:,} changes"
    if summary.prompt_bytes:
        share = percent(summary.share_saved)
        yield f"  {share} of {summary.prompt_bytes:,} prompt bytes saved on the way to the gateway (bytes, not money)"
    if summary.reasons:
        yield "  " + ", ".join(f"{turns:,} {printable(reason)}" for reason, turns in summary.reasons.items())
    if summary.unreadable_lines:
        yield f"  Lines that could not be read, and are left out: {summary.unreadable_lines:,}"
    if summary.warning:
        yield f"  Warning: {printable(summary.warning)}"


def _record_in(line: str) -> str:
    """Joined files keep their byte order marks, and editing leaves commas and brackets."""
    return re.sub(r",\s*}$", "}", line.strip("\ufeff \t\r\n[],"))


def _summarise(lines: Iterable[str]) -> DedupSummary:
    summary, last_hash = DedupSummary(), ""
    reasons: Counter[str] = Counter()
    in_full: Counter[str] = Counter()
    decode = msgspec.json.Decoder(_Row, strict=False).decode
    for line in filter(None, map(_record_in, lines)):
        try:
            row = decode(line)
        except (ValueError, RecursionError):
            summary.unreadable_lines += 1
            continue
        sent = row.sent if row.sent is not None else 0 if row.deduped else row.length
        summary.turns += 1
        summary.changes += bool(row.hash and last_hash and row.hash != last_hash)
        summary.prompt_bytes += row.length
        summary.sent_bytes += sent
        reasons[row.reason or "unknown"] += 1
        in_full[row.reason or "unknown"] += sent
        last_hash = row.hash or last_hash
    summary.reasons = dict(reasons.most_common())
    if summary.prompt_bytes:
        summary.share_saved = 1 - summary.sent_bytes / summary.prompt_bytes
        if summary.sent_bytes > round(summary.prompt_bytes * (1 - _EXPECTED_SHARE), 6):
            cause = in_full.most_common(1)[0][0]
            summary.warning = f"the share saved is under {_EXPECTED_SHARE:.0%}; most bytes went out on '{cause}' turns"
    return summary
