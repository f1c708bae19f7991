"""Five real coding agents, as three teammates each, with tool calls and a resume."""

import pytest

from e2e.clients import CLIENTS
from e2e.team import CALLS_A_PROMPT, REPLY, SHARE, SHARE_PATHS, work

LEAST_READ = {"Pi": 0.93, "OpenCode": 0.95, "Codex": 0.90, "Gemini CLI": 0.90, "Claude Code": 0.75}

pytestmark = [pytest.mark.isolated, pytest.mark.parametrize("client", CLIENTS, ids=lambda client: client.program)]


def finished_day(client, folder, flags=()):
    day = work(client, folder, flags)
    bills = day.provider.bills
    assert all(REPLY in output for output in day.outputs)
    assert [bill.response.body for bill in bills if bill.response.status != 200] == []
    assert len(bills) == len(day.direct.bills), "rehit sent a request again"
    assert not any(bill.loses_reasoning for bill in bills)
    for teammate in day.team:
        resumed = [bill.request.body.decode() for bill in bills if bill.teammate == teammate.name][-1]
        assert teammate.task in resumed
        assert resumed.count(teammate.note) >= 2 * CALLS_A_PROMPT
    return day


def test_default_settings_cost_no_more_than_going_direct(client, tmp_path):
    day = finished_day(client, tmp_path)
    assert day.provider.input_cost() <= day.direct.input_cost()


def test_share_reads_no_less_than_going_direct(client, tmp_path):
    day = finished_day(client, tmp_path, SHARE)
    second = day.team[1].name
    assert day.provider.first_hit_rate(second) >= day.direct.first_hit_rate(second) - 0.01


def test_share_paths_lets_later_teammates_read_the_first_ones_prefix(client, tmp_path):
    day = finished_day(client, tmp_path, SHARE_PATHS)
    first, *later = (day.provider.first_hit_rate(teammate.name) for teammate in day.team)
    assert first == 0
    assert min(later) >= LEAST_READ[client.name]
