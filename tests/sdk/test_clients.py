"""The official SDKs, wrapped, against the simulated provider."""

import asyncio
import gc

import anthropic
import pytest
from wrapping import EVERY_WAY, PLAIN, REPLY, SLOTS, Sdk, bodies, claude_fields, gemini_fields

import rehit
from rehit.config import Config
from rehit.policy import Policy, Upstream
from rehit.proxy import running
from rehit.report.summary import summarise
from rehit.sdk.hook import warn_once_of
from rehit.simulator import serving_in_thread

NAMES = ("Ann", "Bo", "Cy", "Di")
CLAUDE, _, _, GEMINI = PLAIN


@pytest.mark.parametrize("sdk", EVERY_WAY, ids=str)
async def test_other_users_read_the_prefix_that_the_first_wrote(sdk, url, data_dir):
    records = []
    client = rehit.wrap(sdk.client(url), profile=sdk.profile, slots=SLOTS, on_usage=records.append)
    gc.collect()  # Nothing else refers to the original, and some clients close their pool when they are dropped.
    assert [await sdk.ask(client, name) for name in NAMES] == [REPLY] * 4

    stats, report = rehit.stats(client), summarise(data_dir)
    assert stats.requests == len(records) == report.requests == 4
    assert stats.hit_rate == report.hit_rate > 0.5
    assert (stats.cost, stats.saved) == pytest.approx((report.cost, report.saved)) and stats.saved > 0
    assert stats.last == records[-1] and "declared slot" in " ".join(stats.last_changes)


@pytest.mark.parametrize("slots", [SLOTS, []], ids=["declared", "learned"])
@pytest.mark.parametrize("sdk", [Sdk(sdk.api, True, False) for sdk in PLAIN], ids=str)
async def test_the_wrapper_and_the_proxy_send_the_same_bodies(sdk, slots, url, received, tmp_path):
    client = rehit.wrap(sdk.client(url), profile=sdk.profile, slots=slots)
    for name in NAMES:
        await sdk.ask(client, name)

    relayed = []
    with serving_in_thread(received=relayed) as other:
        upstreams = (Upstream(name="up", profile=sdk.profile, url=other),)
        config = Config(policy=Policy(slots=tuple(slots)), upstreams=upstreams, data_dir=tmp_path / "proxy", port=0)
        async with running(config) as proxy:
            bare = sdk.client(f"{proxy}/up")
            for name in NAMES:
                await sdk.ask(bare, name)
                await asyncio.sleep(0.01)  # The proxy settles just after it has answered.
    assert [request.body for request in received] == [request.body for request in relayed]
    assert any(change.startswith("moved") for change in rehit.stats(client).last.changes)


@pytest.mark.parametrize("sdk", PLAIN, ids=str)
async def test_the_original_stays_unwrapped_and_outlives_the_wrapped_client(sdk, url, received):
    original = sdk.client(url)
    await sdk.ask(original)
    wrapped = rehit.wrap(original, profile=sdk.profile, slots=SLOTS)
    assert type(wrapped) is type(original)
    await sdk.ask(wrapped)
    del wrapped
    gc.collect()
    await sdk.ask(original)
    assert received[0].body == received[2].body != received[1].body
    with pytest.raises(TypeError, match="not wrapped"):
        rehit.stats(original)


@pytest.mark.parametrize("sdk", PLAIN, ids=str)
async def test_wrapping_twice_changes_nothing(sdk, url):
    client = rehit.wrap(sdk.client(url), profile=sdk.profile, slots=SLOTS)
    assert rehit.wrap(client) is client
    assert rehit.wrap(client, profile=sdk.profile, slots=SLOTS) is client


@pytest.mark.parametrize("sdk", PLAIN, ids=str)
async def test_wrapping_again_with_other_options_replaces_the_first(sdk, url):
    first = rehit.wrap(sdk.client(url), profile=sdk.profile, slots=SLOTS)
    second = rehit.wrap(first, mode="observe")
    await sdk.ask(second)
    assert (rehit.stats(first).requests, rehit.stats(second).last.restraint) == (0, "mode")


@pytest.mark.parametrize("store", ["memory", ":memory:"])
def test_wrapping_again_keeps_the_options_that_it_does_not_name(store, url, tmp_path):
    records = []
    first = rehit.wrap(CLAUDE.client(url), profile="anthropic", slots=SLOTS, store=store, on_usage=records.append)
    assert rehit.wrap(first, profile="anthropic") is first
    rehit.wrap(first, label="night").messages.create(**claude_fields())
    assert [(record.label, "moved-declared" in record.changes) for record in records] == [("night", True)]
    assert not list(tmp_path.iterdir())


def test_a_users_subclass_keeps_its_constructor_and_its_attributes(url):
    class Ours(anthropic.Anthropic):
        def __init__(self, tenant):
            super().__init__(base_url=url, api_key="dummy")
            self.tenant = tenant

    original = Ours("acme")
    original.with_raw_response.messages.create(**claude_fields())
    client = rehit.wrap(original, profile="anthropic")
    for each in (client, client.with_raw_response, original):
        each.messages.create(**claude_fields())
    assert (type(client), client.tenant, rehit.stats(client).requests) == (Ours, "acme", 2)


def test_an_unknown_host_is_warned_of_once(url, caplog):
    warn_once_of.cache_clear()
    rehit.wrap(CLAUDE.client(url), profile="generic").messages.create(**claude_fields())
    assert not caplog.messages
    for _ in range(2):
        rehit.wrap(CLAUDE.client(url)).messages.create(**claude_fields())
    assert ["profile=" in message for message in caplog.messages] == [True]


def test_copies_stay_wrapped_and_count_with_their_source(url):
    client = rehit.wrap(CLAUDE.client(url), profile="anthropic")
    client.with_options(timeout=5).messages.create(**claude_fields())
    client.copy(http_client=anthropic.DefaultHttpxClient()).with_options().messages.create(**claude_fields())
    assert rehit.stats(client).requests == 2


async def test_googles_async_half_can_be_wrapped_alone_and_takes_options_per_request(url):
    whole = GEMINI.client(url)
    client = rehit.wrap(whole.aio, profile="gemini")
    fields = gemini_fields()
    fields["config"]["http_options"] = {"timeout": 20_000, "headers": {"x-own": "1"}}
    assert (await client.models.generate_content(**fields)).text == REPLY
    assert rehit.stats(client).requests == 1


async def test_clients_wrapped_per_request_share_what_is_learned(url):
    for name in NAMES:
        client = rehit.wrap(CLAUDE.client(url), profile="anthropic")
        await CLAUDE.ask(client, name)
    assert rehit.stats(client).requests == 1 and rehit.stats(client).hit_rate > 0.9


async def test_an_unknown_host_gets_no_marker_and_no_price(url, received):
    client = rehit.wrap(CLAUDE.client(url))
    for name in NAMES:
        await CLAUDE.ask(client, name)
    assert not any(b"cache_control" in request.body for request in received)
    assert (rehit.stats(client).last.profile, rehit.stats(client).cost) == ("generic", None)


async def test_the_settings_of_serve_apply_unless_a_keyword_is_given(url, received, monkeypatch):
    monkeypatch.setenv("REHIT_MODE", "observe")
    await CLAUDE.ask(rehit.wrap(CLAUDE.client(url), profile="anthropic", slots=SLOTS))
    await CLAUDE.ask(rehit.wrap(CLAUDE.client(url), profile="anthropic", slots=SLOTS, mode="optimize"))
    assert [body == claude_fields() for body in bodies(received)] == [True, False]


def test_other_endpoints_pass_unread(url):
    client = rehit.wrap(CLAUDE.client(url))
    with pytest.raises(anthropic.NotFoundError):
        client.models.list()
    assert rehit.stats(client).requests == 0


async def test_a_failing_callback_is_logged_and_the_reply_still_arrives(url, caplog):
    assert await CLAUDE.ask(rehit.wrap(CLAUDE.client(url), on_usage=lambda record: 1 / 0)) == REPLY
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    "thing", [object(), None, "client", anthropic.Anthropic, anthropic], ids=lambda each: type(each).__name__
)
def test_an_unsupported_object_is_told_what_is_supported(thing):
    with pytest.raises(TypeError, match=r"anthropic.*openai.*google-genai.*ChatOpenAI.*pydantic-ai"):
        rehit.wrap(thing)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mode", "fast"),
        ("profile", "claude"),
        ("slots", ["regex:("]),
        ("aliases", ["a"]),
        ("store", 3),
        ("store", ""),
        ("store", "ftp://host"),
        ("on_usage", asyncio.sleep),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(rehit.UserError, match=f"^{name}: "):
        rehit.wrap(anthropic.Anthropic(api_key="dummy"), **{name: value})
