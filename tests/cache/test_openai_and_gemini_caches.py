"""OpenAI's and Gemini's documented caches, as the simulator bills them."""

import pytest
from simulated import BREAKPOINT, Provider, assistant, chat, content, gemini, prose, responses, user

RULES = prose("rules")
EXPLICIT = {"mode": "explicit"}


@pytest.fixture
def provider():
    return Provider()


def part(words, marker=None):
    return {"type": "input_text", "text": words, **({"prompt_cache_breakpoint": marker} if marker else {})}


def developer(words=RULES, marker=None):
    return {"role": "developer", "content": [part(words, marker)]}


def test_a_fixed_system_prompt_with_new_questions_never_hits_unmarked(provider):
    bills = [provider.bill(responses(developer(), user(f"Question {n}")), n) for n in range(3)]
    assert [bill.cache_read_tokens for bill in bills] == [0, 0, 0]
    assert all(bill.cache_write_tokens > 1024 for bill in bills)


def test_a_marker_after_the_fixed_part_makes_it_hit(provider):
    provider.bill(responses(developer(marker=BREAKPOINT), user("One")), 0)
    assert provider.read(responses(developer(marker=BREAKPOINT), user("Two")), 1) > 1024


@pytest.mark.parametrize(("new_turns", "found"), [(1, True), (20, True), (21, False)])
def test_implicit_mode_looks_at_twenty_earlier_message_ends(provider, new_turns, found):
    first = provider.bill(responses(developer(), user("One")), 0)
    later = responses(developer(), user("One"), *[assistant("Yes"), user("More")] * new_turns)
    assert provider.read(later, 1) == (first.cache_write_tokens if found else 0)


def test_appending_to_a_message_buries_its_old_end(provider):
    provider.bill(responses(developer(), user(part("One"))), 0)
    assert provider.read(responses(developer(), user(part("One"), part("Two"))), 1) == 0


def test_the_end_of_the_opening_developer_messages_is_looked_up(provider):
    provider.bill(responses(developer(marker=BREAKPOINT), user("One")), 0)
    assert provider.read(responses(developer(), user("Two")), 1) > 1024


def test_a_later_developer_message_is_not_looked_up(provider):
    provider.bill(responses(user("One"), developer(marker=BREAKPOINT), prompt_cache_options=EXPLICIT), 0)
    assert provider.read(responses(user("One"), developer(), user("Two")), 1) == 0


def test_explicit_mode_with_no_marker_neither_writes_nor_reads(provider):
    provider.bill(responses(developer(), user("One")), 0)
    usage = provider.bill(responses(developer(), user("One"), prompt_cache_options=EXPLICIT), 1)
    assert usage.cache_read_tokens == usage.cache_write_tokens == 0


def test_explicit_mode_finds_an_implicit_entry_by_marking_its_place(provider):
    provider.bill(responses(developer(), user("One")), 0)
    assert provider.read(responses(developer(), user(part("One", BREAKPOINT)), prompt_cache_options=EXPLICIT), 1) > 0


@pytest.mark.parametrize(("mode", "found"), [("implicit", False), ("explicit", True)])
def test_implicit_mode_writes_three_markers_and_explicit_mode_four(provider, mode, found):
    marked = [user(part(f"Note {n}", BREAKPOINT)) for n in range(3)]
    provider.bill(responses(developer(marker=BREAKPOINT), *marked, user("End"), prompt_cache_options={"mode": mode}), 0)
    assert (provider.read(responses(developer(marker=BREAKPOINT), user("Other")), 1) > 0) is found


@pytest.mark.parametrize(("ttl", "gap", "found"), [("30m", 1799, True), ("30m", 1801, False), ("12h", 43000, True)])
def test_an_entry_lives_for_its_ttl(provider, ttl, gap, found):
    request = responses(developer(marker={**BREAKPOINT, "ttl": ttl}), user("One"))
    provider.bill(request, 0)
    assert (provider.read(request, gap) > 0) is found


def test_a_read_does_not_restart_the_twelve_hours(provider):
    marked = responses(developer(marker={**BREAKPOINT, "ttl": "12h"}), prompt_cache_options=EXPLICIT)
    plain = responses(developer(marker=BREAKPOINT), prompt_cache_options=EXPLICIT)
    provider.bill(marked, 0)
    assert [provider.read(plain, at) > 0 for at in (43000, 44700, 46600)] == [True, True, False]


def test_a_later_long_marker_upgrades_all_before_it(provider):
    usage = provider.bill(responses(developer(marker=BREAKPOINT), user(part("One", {**BREAKPOINT, "ttl": "12h"}))))
    assert usage.long_write_tokens == usage.cache_write_tokens > 1024


def test_upgrading_cached_tokens_bills_a_full_long_write(provider):
    provider.bill(responses(developer(marker=BREAKPOINT), user("One")), 0)
    usage = provider.bill(responses(developer(marker={**BREAKPOINT, "ttl": "12h"}), user("Two")), 1)
    assert usage.long_write_tokens > 1024


@pytest.mark.parametrize(
    "change",
    [
        {"prompt_cache_key": "other"},
        {"parallel_tool_calls": False},
        {"reasoning": {"effort": "high"}},
        {"text": {"verbosity": "low"}},
        {"service_tier": "flex"},
        {"tools": [{"type": "function", "name": "look", "parameters": {}}]},
    ],
)
def test_a_prefix_changing_setting_loses_everything(provider, change):
    provider.bill(responses(developer(), user("One")), 0)
    assert provider.read(responses(developer(), user("One"), **change), 1) == 0
    assert provider.read(responses(developer(), user("One"), tool_choice="none"), 2) > 0


def earlier_model(system, model="gpt-4.1"):
    return chat({"role": "system", "content": system}, user("Hello"), model=model)


@pytest.mark.parametrize(("model", "step"), [("gpt-4.1", 128), ("gpt-5.5", 2048)])
def test_earlier_models_match_inside_a_message_in_steps_and_write_for_free(provider, model, step):
    assert provider.bill(earlier_model(RULES + "One", model), 0).cache_write_tokens == 0
    usage = provider.bill(earlier_model(RULES + "Two", model), 1)
    assert usage.cache_read_tokens % step == 0
    assert 0 < usage.input_tokens - usage.cache_read_tokens < step + 128


def test_a_shared_start_below_the_minimum_is_not_read(provider):
    provider.bill(earlier_model(RULES[:2000] + prose("one")), 0)
    assert provider.read(earlier_model(RULES[:2000] + prose("two")), 1) == 0


def asking_gemini(system, question, model="gemini-2.5-flash"):
    return gemini(content("user", question), model=model, systemInstruction={"parts": [{"text": system}]})


@pytest.mark.parametrize(("model", "found"), [("gemini-2.5-flash", True), ("gemini-3.5-flash", False)])
def test_gemini_caches_by_itself_above_the_models_minimum(provider, model, found):
    system = prose("rules", 200)
    first = provider.bill(asking_gemini(system, "One", model), 0)
    assert 2048 < first.input_tokens < 4096
    assert first.cache_write_tokens == 0
    assert (provider.read(asking_gemini(system, "Two", model), 1) > 0) is found


def test_a_clock_at_the_top_loses_geminis_cache(provider):
    provider.bill(asking_gemini("09:00\n" + RULES, "One"), 0)
    assert provider.read(asking_gemini("09:01\n" + RULES, "One"), 60) == 0


def test_geminis_entries_are_gone_after_a_day(provider):
    provider.bill(asking_gemini(RULES, "One"), 0)
    assert provider.read(asking_gemini(RULES, "One"), 86401) == 0
