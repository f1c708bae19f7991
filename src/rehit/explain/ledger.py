"""The misses that the ledger holds: their kind, place and price, without text."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from rehit.diagnose.causes import ADVICE, Cause
from rehit.errors import UserError
from rehit.explain.result import Explanation, Finding, ranked
from rehit.steps import StoreError
from rehit.store.database import schema_version
from rehit.store.ledger_schema import LEDGER_FILE, MIGRATIONS

_LEAST_TIMED = 5
_TOTALS = "SELECT count(*), total(input_tokens), total(cache_read_tokens) FROM requests WHERE kind = 'request'"
_MISSES = """
    SELECT id, time, model, miss_cause, miss_path, miss_tokens, miss_at, miss_cost
    FROM requests WHERE miss_cause != '' AND kind = 'request'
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
    SELECT id, time, model, '{Cause.WARM_UP}', '', min(warmed, input_tokens), 0, head_cost
    FROM unread WHERE read = 0 AND miss_cause = '' GROUP BY id
"""
_MOMENTS = """
    SELECT model, total(x * x), total(x * y), total(y * y), total(x * duration), total(y * duration)
    FROM (
        SELECT model, duration, 1.0 * input_tokens - cache_read_tokens AS x, 1.0 * output_tokens AS y FROM requests
        WHERE kind = 'request' AND input_tokens > 0 AND profile IN ('ollama', 'llamacpp', 'vllm')
    ) GROUP BY model HAVING count(*) >= ?
"""


def explain_ledger(data_dir: Path, prefill_rate: float | None = None) -> Explanation:
    """A folder without a ledger has seen no requests. Raises `UserError` for a ledger that cannot be read."""
    path = Path(data_dir).absolute() / LEDGER_FILE
    try:
        (requests, tokens, read), findings = _read(path, prefill_rate) if path.exists() else ((0, 0, 0), [])
    except (OSError, sqlite3.Error, StoreError) as error:
        raise UserError(f"cannot read {path}: {error}") from None
    return Explanation(
        figures="billed",
        requests=requests,
        input_tokens=int(tokens),
        cache_read_tokens=int(read),
        hit_rate=read / tokens if tokens else None,
        causes=ranked(findings),
        misses=findings,
    )


def _read(path: Path, prefill_rate: float | None) -> tuple[tuple[int, float, float], list[Finding]]:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        if schema_version(connection, MIGRATIONS) == 0:
            return (0, 0, 0), []
        return connection.execute(_TOTALS).fetchone(), list(_findings(connection, prefill_rate))


def _findings(connection: sqlite3.Connection, prefill_rate: float | None) -> Iterator[Finding]:
    rates = dict(_prefill_rates(connection))
    rows = sorted([*connection.execute(_MISSES), *connection.execute(_WARM_UPS)], key=lambda row: row[0])
    for number, time, model, cause, path, tokens, at, cost in rows:
        if advice := ADVICE.get(cause):
            rate = prefill_rate or rates.get(model)
            yield Finding(
                request=number,
                time=time,
                model=model,
                cause=cause,
                path=path,
                detail=f"the prefix broke {at:,} tokens in",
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
