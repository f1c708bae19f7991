"""The dashboard, metrics and labels, through the proxy."""

import sqlite3
from base64 import b64encode
from contextlib import closing

import pytest
from ledger_records import record, write_ledger
from prometheus_client.parser import text_string_to_metric_families
from proxy_rig import ask, ledger_rows, proxied, request

from rehit.labels import LONGEST_LABEL
from rehit.proxy.metrics import MOST_NAMES, OTHER, Metrics
from rehit.store.ledger_schema import LEDGER_FILE

PAGES = ("/_rehit/", "/_rehit/?format=csv", "/_rehit/metrics")


def get(path, host="localhost", **headers):
    return request(path, None, headers.items(), "GET", host)


def samples(text):
    families = text_string_to_metric_families(text.decode())
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def basic(login):
    return f"Basic {b64encode(login.encode()).decode()}"


async def test_dashboard_is_served_under_a_strict_policy(tmp_path):
    write_ledger(tmp_path, record(label="checkout"))
    async with proxied(tmp_path) as (provider, url):
        page = await ask(url, get("/_rehit"))
    assert b"checkout" in page.body
    policy = page.header("content-security-policy")
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy
    assert provider.requests == []


@pytest.mark.parametrize("path", PAGES)
async def test_every_page_checks_the_host_and_the_token(tmp_path, path):
    logins = {"": 401, "Basic é": 401, basic("t"): 401, basic("t:wrong"): 401, basic(":t"): 200}
    async with proxied(tmp_path, admin_token="t") as (_, url):
        assert {login: (await ask(url, get(path, Authorization=login))).status for login in logins} == logins
        assert (await ask(url, get(path, "other.test", Authorization="Bearer t"))).status == 403


@pytest.mark.parametrize("query", ["since=soon", "until=2026-01-01%0000:00", "format=pdf", "since=1h&until=2h"])
async def test_bad_query_is_refused_in_plain_text(tmp_path, query):
    async with proxied(tmp_path) as (_, url):
        page = await ask(url, get(f"/_rehit?{query}"))
    assert (page.status, page.header("content-type")) == (400, "text/plain; charset=utf-8")


async def test_unreadable_ledger_is_explained_and_traffic_goes_on(tmp_path):
    with closing(sqlite3.connect(tmp_path / LEDGER_FILE)) as connection:
        connection.execute("PRAGMA user_version = 99")
    async with proxied(tmp_path) as (_, url):
        page = await ask(url, get("/_rehit"))
        assert (page.status, b"newer rehit" in page.body, (await ask(url)).status) == (503, True, 200)


async def test_label_is_recorded_cut_short_and_never_forwarded(tmp_path):
    async with proxied(tmp_path) as (provider, url):
        for label in ("결제", "x" * 5000, "\udcff"):
            await ask(url, request(headers=[("X-Rehit-Label", label)]))
        found = samples((await ask(url, get("/_rehit/metrics"))).body)
    assert [row["label"] for row in ledger_rows(tmp_path)] == ["결제", "x" * LONGEST_LABEL, "\\udcff"]
    assert [seen.header("x-rehit-label") for seen in provider.requests] == [None] * 3
    assert found["rehit_label_requests_total", "결제"] == 1
    assert found["rehit_tokens_total", "claude-sonnet-4-6", "read", "anthropic"] == 120


def test_metrics_count_own_spending_as_cost_but_not_as_a_request():
    metrics = Metrics()
    metrics.add(record(model='a"b\n', miss_cause="clock", miss_cost=0.125))
    metrics.add(record(model='a"b\n', kind="ping", cost=0.25, direct_input_cost=0.0))
    found = samples(metrics.snapshot().exposition())
    assert found["rehit_requests_total", 'a"b\\n', "2xx", "anthropic"] == 1
    assert found["rehit_cost_dollars_total", 'a"b\\n', "anthropic"] == 0.75
    assert found["rehit_lost_dollars_total", "clock"] == 0.125
    assert [found["rehit_request_duration_seconds_bucket", bound] for bound in ("0.25", "0.5", "+Inf")] == [0, 1, 1]


def test_series_are_bounded_and_refused_requests_use_up_no_names():
    metrics = Metrics()
    for number in range(1000):
        metrics.add(record(model=f"m{number}", label=f"l{number}", status=404 if number < 500 else 200))
    found = samples(metrics.snapshot().exposition())
    assert len({key[1] for key in found if key[0] == "rehit_requests_total"}) == MOST_NAMES + 1
    assert found["rehit_label_requests_total", "l500"] == 1
    assert found["rehit_label_requests_total", OTHER] == 1000 - MOST_NAMES
