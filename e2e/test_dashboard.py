"""The dashboard in headless Chromium: served by a real `rehit serve`, and as a file."""

import csv
import json
import time
from contextlib import closing
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from ledger_records import record, write_ledger
from playwright.sync_api import expect

from e2e.browser import chromium, write_demo
from e2e.programs import rehit_serve
from rehit.dashboard.files import write_files
from rehit.report.window import ALL_TIME
from rehit.simulator import serving_in_thread

MARKUP = '"><b id=odd>한</b>'
DAY = 86400


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test on any error in the console, which is where a refusal by the security policy shows."""
    errors = []
    with closing(browser.new_context()) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", errors.append)
        yield page
    assert errors == []


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("demo")).as_uri()


@pytest.fixture
def provider():
    with serving_in_thread() as url:
        yield f"--upstream=anthropic={url}"


def send(url, label):
    body = {"model": "claude-sonnet-4-6", "max_tokens": 9, "messages": [{"role": "user", "content": "hello"}]}
    headers = {"content-type": "application/json", "x-api-key": "dummy", "x-rehit-label": label.encode()}
    build_opener(ProxyHandler({})).open(Request(f"{url}/v1/messages", json.dumps(body).encode(), headers)).close()


def exported(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_empty_page_fills_in_as_traffic_arrives(page, provider, tmp_path):
    with rehit_serve(tmp_path, provider) as proxy:
        page.goto(f"{proxy.url}/_rehit")
        expect(page.locator("main")).to_contain_text("No requests yet")
        send(proxy.url, MARKUP)
        expect(page.locator(".by-label tbody th")).to_have_text(MARKUP, timeout=60_000)
        assert page.locator("#odd").count() == 0
        page.close()


def test_token_is_the_browsers_password_and_stays_under_our_own_path(browser, provider, tmp_path):
    login = {"username": "anyone", "password": "open:sesame"}
    with (
        rehit_serve(tmp_path, provider, "--admin-token=open:sesame") as proxy,
        closing(browser.new_context(http_credentials=login)) as context,
    ):
        page = context.new_page()
        assert page.goto(f"{proxy.url}/_rehit?since=7d").status == 200
        assert page.url == f"{proxy.url}/_rehit/?since=7d"
        assert exported(page) == []
        assert "authorization" not in page.goto(f"{proxy.url}/elsewhere").request.all_headers()


def test_live_ranges_narrow_the_page_and_its_export(page, provider, tmp_path):
    write_ledger(tmp_path / "data", record(), record(time=time.time() - 3 * DAY), record(time=time.time() - 9 * DAY))
    with rehit_serve(tmp_path, provider) as proxy:
        page.goto(f"{proxy.url}/_rehit")
        expect(page.locator(".cost")).to_contain_text("for 3 requests")
        page.get_by_role("link", name="7d").click()
        expect(page.locator(".cost")).to_contain_text("for 2 requests")
        page.locator("[name=until]").fill("1d")
        page.get_by_role("button", name="Apply").click()
        expect(page.locator(".cost")).to_contain_text("for 1 request")
        assert exported(page)[0]["requests"] == "1"
        page.close()


def test_file_switches_ranges_and_exports_with_no_server(page, tmp_path):
    write_ledger(tmp_path, record(model=MARKUP, label="=1+1"), record(time=time.time() - 9 * DAY))
    page.goto(write_files([tmp_path], ALL_TIME, tmp_path / "page.html")[0].as_uri())
    expect(page.locator(".cost:visible")).to_contain_text("for 2 requests")
    page.get_by_role("link", name="24h").click()
    expect(page.locator(".cost:visible")).to_contain_text("for 1 request")
    assert {MARKUP, "'=1+1"} <= {row["name"] for row in exported(page)}
    assert page.locator("#odd").count() == 0


def test_demo_shows_savings_causes_and_where_a_prefix_broke(page, demo):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(demo)
    expect(page.locator(".saved:visible")).to_contain_text("less than going direct")
    expect(page.locator(".causes:visible")).to_contain_text("A clock or date in the system prompt")
    expect(page.locator("details[open]:visible circle.break").first).to_be_visible()
    page.locator("summary:visible").last.click()
    expect(page.locator("details:visible").last.locator("rect.read, rect.written").first).to_be_visible()
    assert [url for url in fetched if not url.startswith("data:")] == [demo]


def test_colours_follow_the_system(page, demo):
    page.goto(demo)
    reds = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        reds[scheme] = page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert reds["dark"] < 50 < 200 < reds["light"]


@pytest.mark.parametrize("width", [320, 390, 700, 1100])
def test_long_names_and_large_sums_fit_the_window(page, tmp_path, width):
    miss = {"miss_cause": "clock", "miss_path": "x" * 200, "miss_tokens": 9, "miss_cost": 123456.0}
    write_ledger(tmp_path, record(model="m" * 500, label="l" * 64, cost=123456.0, **miss))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(write_files([tmp_path], ALL_TIME, tmp_path / "page.html")[0].as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate("[...document.querySelectorAll('.card')].every(card => card.scrollWidth <= card.clientWidth)")
