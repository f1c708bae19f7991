"""All that the dashboard shows of one time range."""

import sqlite3
from typing import NamedTuple

from rehit.dashboard.breakdown import Breakdown, Tally, read_totals
from rehit.dashboard.conversations import Conversation, read_conversations
from rehit.dashboard.timeline import Timeline, read_timeline, span_of
from rehit.report.losses import Loss, read_losses
from rehit.report.reading import narrow
from rehit.report.trial import Observed, read_observed
from rehit.report.window import Window


class Figures(NamedTuple):
    total: Tally
    breakdowns: list[Breakdown]
    losses: list[Loss]
    timeline: Timeline
    conversations: list[Conversation]
    observed: Observed | None


def read_figures(ledger: sqlite3.Connection, window: Window, most_rows: int | None = None) -> Figures | None:
    """Return None if nothing was recorded in the window."""
    span = span_of(ledger, window)
    if span is None:
        return None
    narrow(ledger, window)
    total, breakdowns = read_totals(ledger, most_rows)
    timeline = read_timeline(ledger, window, *span)
    conversations = read_conversations(ledger, *span)
    return Figures(total, breakdowns, read_losses(ledger), timeline, conversations, read_observed(ledger))
