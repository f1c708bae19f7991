import pytest
from ledger_records import record, write_ledger

from rehit.engine.spending import Spend
from rehit.prompt import Usage
from rehit.report.summary import summarise
from rehit.sdk.figures import stats_of

SERVED = record()
PING = Spend("ping", SERVED.time, 0.125, Usage(9000, 9000)).record(SERVED)


def test_own_spending_lowers_the_savings_and_adds_no_request_or_token(tmp_path):
    write_ledger(tmp_path, SERVED, PING)
    for figures in (summarise(tmp_path), stats_of(SERVED) + stats_of(PING)):
        assert (figures.requests, figures.input_tokens, figures.hit_rate) == (1, 1000, 0.8)
        assert (figures.cost, figures.own_cost, figures.saved) == pytest.approx((0.625, 0.125, 0.625))


def test_report_lists_own_spending_by_kind(tmp_path):
    write_ledger(tmp_path, SERVED, PING, PING, Spend("storage", SERVED.time, None).record(SERVED))
    listed = [(each.kind, each.count, each.cost) for each in summarise(tmp_path).own_spending]
    assert listed == [("ping", 2, 0.25), ("storage", 1, None)]
