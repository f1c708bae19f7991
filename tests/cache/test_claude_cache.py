"""Anthropic's documented cache, as the simulator bills it."""

import pytest
from simulated import HOUR, MARK, Provider, assistant, call, claude, prose, result, text, user

from rehit.policy import Upstream

RULES = prose("rules")
TOOL = {"name": "look", "description": prose("looking"), "input_schema": {"type": "object"}}


@pytest.fixture
def provider():
    return Provider()


def asking(question="Hello", marker=MARK, **fields):
    return claude(user(question), system=[text(RULES, cache_control=marker)], **fields)


def blocks(count, *marked):
    parts = [text(f"Part {n}", **({"cache_control": MARK} if n in marked else {})) for n in range(1, count + 1)]
    return claude(user(*parts), system=RULES)


def test_a_marked_prefix_is_written_then_read(provider):
    first, second = provider.bill(asking("One"), 0), provider.bill(asking("Two"), 10)
    assert (first.cache_read_tokens, second.cache_write_tokens) == (0, 0)
    assert second.input_tokens > second.cache_read_tokens == first.cache_write_tokens > 1024


def test_without_a_marker_nothing_is_written_or_read(provider):
    assert provider.bill(claude(user("Hello"), system=RULES), 0).cache_write_tokens == 0
    assert provider.read(asking(), 1) == 0
    assert provider.read(claude(user("Hello"), system=RULES), 2) == 0


def test_nothing_is_stored_ahead_of_the_marker(provider):
    provider.bill(claude(user(text("One", cache_control=MARK)), system=RULES), 0)
    assert provider.read(claude(user(text("Two", cache_control=MARK)), system=RULES), 1) == 0


def test_a_prefix_below_the_minimum_is_not_cached(provider):
    request = claude(user(RULES), system=[text("Be brief.", cache_control=MARK)])
    assert provider.bill(request, 0).cache_write_tokens == provider.read(request, 1) == 0


def test_the_minimum_counts_the_whole_prefix(provider):
    assert provider.bill(blocks(1, 1)).cache_write_tokens > 1024


@pytest.mark.parametrize(("written", "found"), [(16, True), (15, False)])
def test_a_marker_looks_back_twenty_blocks(provider, written, found):
    provider.bill(blocks(written, written), 0)
    assert (provider.read(blocks(35, 35), 1) > 0) is found


def test_a_second_marker_opens_its_own_window(provider):
    first = provider.bill(blocks(15, 15), 0)
    assert provider.read(blocks(60, 20, 60), 1) == first.cache_write_tokens


@pytest.mark.parametrize(("profile", "found"), [("anthropic", True), ("bedrock", False)])
def test_parallel_calls_are_one_position_on_the_direct_api_only(provider, profile, found):
    upstream, names = Upstream(name=profile, profile=profile), [f"t{n}" for n in range(15)]
    provider.bill(claude(user(text("Go", cache_control=MARK)), system=RULES), 0, upstream=upstream)
    results = user(*map(result, names[:-1]), result(names[-1], cache_control=MARK))
    request = claude(user("Go"), assistant(*map(call, names)), results, system=RULES)
    assert (provider.read(request, 1, upstream=upstream) > 0) is found


@pytest.mark.parametrize(("marker", "gap", "found"), [(MARK, 299, 1), (MARK, 301, 0), (HOUR, 3599, 1), (HOUR, 3601, 0)])
def test_an_entry_lives_from_the_start_of_its_request(marker, gap, found):
    provider = Provider(latency=30)
    provider.bill(asking(marker=marker), 0)
    assert (provider.read(asking(marker=marker), gap) > 0) == found


def test_a_read_renews_the_entry(provider):
    provider.bill(asking(), 0)
    assert all(provider.read(asking(), at) for at in (250, 500, 750))


def test_requests_launched_together_all_miss():
    provider = Provider(latency=2)
    assert [provider.read(asking(), at) > 0 for at in (0, 0, 1.9, 2)] == [False, False, False, True]


def test_mixed_lifetimes_split_the_write(provider):
    head = provider.bill(claude(user("Hi"), tools=[{**TOOL, "cache_control": HOUR}]), 0).cache_write_tokens
    request = claude(
        user(text("Hi", cache_control=MARK), text("Unmarked")),
        tools=[{**TOOL, "cache_control": HOUR}],
        system=[text(RULES, cache_control=HOUR)],
    )
    usage = provider.bill(request, 1)
    assert usage.cache_read_tokens == head
    assert 1024 < usage.long_write_tokens < usage.cache_write_tokens < usage.input_tokens - head


def test_the_top_level_marker_follows_a_growing_conversation(provider):
    first = provider.bill(claude(user("One"), system=RULES, cache_control=MARK), 0)
    second = provider.bill(claude(user("One"), assistant("Yes"), user("Two"), system=RULES, cache_control=MARK), 1)
    assert second.cache_read_tokens == first.cache_write_tokens > 0
    assert second.cache_write_tokens > 0


def layered(**changes):
    path, body = claude(
        user(text(prose("history"), cache_control=MARK)),
        tools=[{**TOOL, "cache_control": MARK}],
        system=[text(RULES, cache_control=MARK)],
    )
    return path, body | changes


IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}


@pytest.mark.parametrize(
    ("changes", "levels_kept"),
    [
        ({"max_tokens": 5, "metadata": {"user_id": "someone"}}, 3),
        ({"tool_choice": {"type": "any"}}, 2),
        ({"messages": [user(text(prose("history"), cache_control=MARK), IMAGE)]}, 2),
        ({"system": [text(RULES + "!", cache_control=MARK)]}, 1),
        ({"model": "claude-sonnet-4-5"}, 0),
        ({"tools": [{**dict(reversed(TOOL.items())), "cache_control": MARK}]}, 0),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, 0),
        ({"output_config": {"effort": "low"}}, 0),
        ({"output_config": {"format": {"type": "json_schema", "schema": {}}}}, 0),
    ],
)
def test_a_change_loses_its_level_and_those_after_it(provider, changes, levels_kept):
    level = provider.bill(layered(), 0).cache_write_tokens / 3
    assert round(provider.read(layered(**changes), 1) / level) == levels_kept


@pytest.mark.parametrize(("changes", "headers"), [({"speed": "fast"}, {}), ({}, {"anthropic-beta": "another"})])
def test_speed_and_betas_lose_at_least_the_messages(provider, changes, headers):
    written = provider.bill(layered(), 0).cache_write_tokens
    assert provider.read(layered(**changes), 1, headers=headers) < 0.75 * written


@pytest.mark.parametrize(("model", "found"), [("claude-sonnet-4-5", False), ("claude-sonnet-4-6", True)])
def test_a_new_user_turn_strips_thinking_on_older_models(provider, model, found):
    thought = {"type": "thinking", "thinking": "Hmm", "signature": "real"}
    loop = [user("Go"), assistant(thought, call("a")), user(result("a"))]
    provider.bill(claude(*loop, model=model, system=RULES, cache_control=MARK), 0)
    later = claude(*loop, assistant("Done"), user("Thanks"), model=model, system=RULES, cache_control=MARK)
    assert (provider.read(later, 1) > 0) is found


def test_two_keys_do_not_share_a_cache(provider):
    provider.bill(asking(), 0, headers={"x-api-key": "one"})
    assert provider.read(asking(), 1, headers={"x-api-key": "two"}) == 0
    assert provider.read(asking(), 2, headers={"authorization": "Bearer one"}) > 0
