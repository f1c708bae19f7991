import zoneinfo
from datetime import UTC, datetime

import pytest

from rehit.errors import UserError
from rehit.kit.time_tool import TimeTool


def at(month):
    return datetime(2027, month, 2, 16, 5, tzinfo=UTC).timestamp


def test_handler_answers_in_its_zone_with_summer_time():
    assert TimeTool("Asia/Seoul", clock=at(1))() == "Sunday 2027-01-03T01:05:00+09:00 (Asia/Seoul)"
    assert TimeTool("Europe/Paris", clock=at(7))() == "Friday 2027-07-02T18:05:00+02:00 (Europe/Paris)"


@pytest.mark.parametrize("name", ["Mars/Olympus", "Asia", "", "../x", "+09:00", None])
def test_bad_zone_is_named_in_the_error(name):
    with pytest.raises(UserError, match="unknown time zone") as error:
        TimeTool(name)
    assert repr(name) in str(error.value)


def test_zones_work_without_a_system_database_as_on_windows():
    pytest.importorskip("tzdata")
    zoneinfo.reset_tzpath([])
    zoneinfo.ZoneInfo.clear_cache()
    try:
        assert "+05:45" in TimeTool("Asia/Kathmandu")()
        with pytest.raises(UserError):
            TimeTool("Asia")
    finally:
        zoneinfo.reset_tzpath()


def test_langchain_tool_takes_no_arguments_and_runs_the_handler():
    tool = TimeTool(clock=at(1)).langchain()
    answer = tool.invoke({"type": "tool_call", "id": "1", "name": tool.name, "args": {}})
    assert (tool.name, tool.args) == ("get_current_time", {})
    assert answer.content == "Saturday 2027-01-02T16:05:00+00:00 (UTC)"
