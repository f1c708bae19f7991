import asyncio
import json
import logging
import time
from datetime import datetime

import pytest
from proxy_rig import config_for, ledger_rows
from shop import RULES
from simulated import claude, user

from rehit.errors import UserError
from rehit.proxy import running
from rehit.simulator import serving
from rehit.warming.schedule import Schedule

AT = "weekdays at 08:58, Asia/Seoul"


@pytest.mark.parametrize(
    ("words", "now", "expected"),
    [
        (AT, "2027-01-01T08:57+09:00", "2027-01-01T08:58+09:00"),
        (AT, "2027-01-01T08:58+09:00", "2027-01-04T08:58+09:00"),
        ("Every day at 8:00 and 13:30 utc", "2027-01-02T09:00Z", "2027-01-02T13:30Z"),
        ("sat-mon, Wednesdays at 09:00, UTC", "2027-01-04T09:01Z", "2027-01-06T09:00Z"),
        ("sun at 09:00, UTC", "2027-01-03T09:00Z", "2027-01-10T09:00Z"),
        ("daily at 02:30, America/New_York", "2027-03-14T00:00-05:00", "2027-03-14T03:30-04:00"),
        ("daily at 01:30, America/New_York", "2027-11-07T01:30-04:00", "2027-11-08T01:30-05:00"),
    ],
)
def test_next_occasion(words, now, expected):
    assert (
        Schedule.parse(words).after(datetime.fromisoformat(now).timestamp())
        == datetime.fromisoformat(expected).timestamp()
    )


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ({"at": "weekdays at 08:58"}, "a time and a zone"),
        ({"at": "workdays at 08:58, UTC"}, "names no day"),
        ({"at": "daily at 25:00, UTC"}, "no time of day"),
        ({"at": "daily at 08:58, KST"}, "no time zone"),
        ({"key_variable": "UNSET_KEY"}, "set UNSET_KEY"),
        ({"key_variable": "sk-ant-api03-pasted"}, "name of a variable"),
        ({"request": "missing.json"}, "No such file"),
    ],
)
async def test_bad_table_stops_the_proxy_from_starting(tmp_path, table, why):
    (tmp_path / "request.json").write_text(json.dumps(claude(user("Hello"), system=RULES)[1]))
    config = config_for("http://127.0.0.1:9", tmp_path, warm=({"request": "request.json", "at": AT} | table,))

    with pytest.raises(UserError, match=rf"\[\[warm\]\] number 1: .*{why}"):
        async with running(config):
            pass


async def test_two_replicas_warm_each_scope_once(tmp_path, monkeypatch, caplog):
    (tmp_path / "request.json").write_text(json.dumps(claude(user("Hello"), system=RULES)[1]))
    for name, key in {"ONE": "first", "SAME": "first", "OTHER": "second"}.items():
        monkeypatch.setenv(name, key)
    occasion, waited = time.time(), set()

    def after(schedule, now):
        is_first = asyncio.current_task() not in waited
        waited.add(asyncio.current_task())
        return occasion if is_first else now + 9999

    monkeypatch.setattr(Schedule, "after", after)
    caplog.set_level(logging.INFO, "rehit")
    table, received = {"request": "request.json", "at": AT, "key_variable": ["ONE", "SAME", "OTHER"]}, []

    async with serving(received=received) as url:
        config = config_for(url, tmp_path, warm=(table,))
        async with running(config), running(config), asyncio.timeout(30):
            while caplog.text.count("already") + caplog.text.count("lasts until") < 6:
                await asyncio.sleep(0.02)

    assert sorted(request.headers["x-api-key"] for request in received) == ["first", "second"]
    assert [row["kind"] for row in ledger_rows(tmp_path)] == ["warm", "warm"]
    assert "KST" in caplog.text
