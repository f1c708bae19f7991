"""The misses that the ledger holds: their kind, place and price, without text."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from rehit.caller import LOCAL_ENGINES
from rehit.diagnose.causes import ADVICE, Cause
from rehit.explain.result import Explanation, Finding, ranked
from rehit.report.reading import reading
from rehit.report.window import ALL_TIME

_LEAST_TIMED = 5
_TOTALS = "SELECT count(*), total(input_tokens), total(cache_read_tokens) FROM requests WHERE kind = 'request'"
_MISSES = """
    SELECT id, time, model, miss_cause, miss_path, miss_tokens, miss_at, miss_cost, profile
    FROM requests WHERE miss_cause != '' AND +kind = 'request' ORDER BY id
"""
# `rehit warm` is a process of its own, so the proxy takes the request that should have read it for a cold start.
# A warm-up counts as read if, while it lasted, some head was read that no other request had written.
_WARM_UPS = f"""
    WITH warm AS (
        SELECT *, time + iif(long_write_tokens, 3600, 300) AS until FROM requests
        WHERE kind = 'warm' AND cache_read_tokens + cache_write_tokens > 0
    ), firsts AS (
        SELECT warm.id AS warm_id, warm.input_tokens AS warmed, later.*, min(later.time)
        FROM warm JOIN requests AS later ON later.time BETWEEN warm.time AND warm.until
        WHERE later.kind = 'request' AND later.scope = warm.scope AND later.model = warm.model
            AND later.input_tokens > 0
        GROUP BY warm.id, later.head
    ), unread AS (
        SELECT *, min(time), sum(cache_read_tokens) AS read FROM firsts GROUP BY warm_id
    )
    SELECT id, time, model, '{Cause.WARM_UP}', '', min(warmed, input_tokens), 0, head_cost, profile
    FROM unread WHERE read = 0 AND miss_cause = '' GROUP BY id
"""
_MOMENTS = f"""
    SELECT model, total(x * x), total(x * y), total(y * y), total(x * duration), total(y * duration)
    FROM (
        SELECT model, duration, 1.0 * input_tokens - cache_read_tokens AS x, 1.0 * output_tokens AS y FROM requests
        WHERE kind = 'request' AND input_tokens > 0 AND profile IN {tuple(LOCAL_ENGINES)}
    ) GROUP BY model HAVING count(*) >= ?
"""


def explain_ledger(data_dir: Path, prefill_rate: float | None = None) -> Explanation:
    """A folder without a ledger has seen no requests. Raises `UserError` for a ledger that cannot be read."""
    with reading([data_dir], ALL_TIME) as ledger:
        requests, tokens, read = ledger.execute(_TOTALS).fetchone()
        findings = list(_findings(ledger, prefill_rate))
    return Explanation(
        figures="billed",
        requests=requests,
        input_tokens=int(tokens),
        cache_read_tokens=int(read),
        hit_rate=read / tokens if tokens else None,
        causes=ranked(findings),
        misses=findings,
    )


def _findings(connection: sqlite3.Connection, prefill_rate: float | None) -> Iterator[Finding]:
    rows = sorted([*connection.execute(_MISSES), *connection.execute(_WARM_UPS)], key=lambda row: row[0])
    rates = dict(_prefill_rates(connection)) if any(row[-1] in LOCAL_ENGINES for row in rows) else {}
    for number, time, model, cause, path, tokens, at, cost, _ in rows:
        if advice := ADVICE.get(cause):
            rate = prefill_rate or rates.get(model)
            yield Finding(
                request=number,
                time=time,
                model=model,
                cause=cause,
                path=path,
                detail=f"{tokens:,} tokens that had been sent before were not read, from {at:,} tokens in",
                tokens=tokens,
                at=at,
                cost=cost,
                seconds=tokens / rate if rate else None,
                fix=advice.fix,
            )


def _prefill_rates(connection: sqlite3.Connection) -> Iterator[tuple[str, float]]:
    """Fit each local model's durations to its unread and its output tokens, by least squares."""
    for model, xx, xy, yy, xd, yd in connection.execute(_MOMENTS, (_LEAST_TIMED,)):
        determinant, weighted = (xx * yy - xy * xy, xd * yy - yd * xy) if yy else (xx, xd)
        if weighted > 0 and determinant > xx * yy * 1e-3:
            yield model, determinant / weighted
