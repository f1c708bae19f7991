import subprocess
import sys
import time
import warnings
from datetime import UTC, datetime

import genai_prices
import pytest

from rehit.policy import Upstream
from rehit.prompt import Usage
from rehit.providers.prices import cost_of
from rehit.providers.rulebook import Rulebook

NEW_YEAR = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
WIRES = {"anthropic": "anthropic", "openai": "responses", "gemini": "gemini"}


def cost(profile, model, usage, now=NEW_YEAR, overrides=()):
    rules = Rulebook(overrides).rules_for(Upstream(name="up", profile=profile), WIRES.get(profile, "chat"), model)
    return cost_of(usage, rules, now)


def test_reads_and_both_writes_have_their_own_prices():
    found = cost("anthropic", "claude-opus-5-5", Usage(1_000_000, 500_000, 300_000, 100_000, 1000))
    assert (found.input, found.output) == pytest.approx((2.70, 0.02))


@pytest.mark.parametrize("prompt", [5000, 100_000, 100_001, 200_000, 200_001, 272_000, 272_001])
@pytest.mark.parametrize(
    ("profile", "model"),
    [
        ("anthropic", "claude-haiku-5-5"),
        ("anthropic", "claude-sonnet-4-5-20250929"),
        ("openai", "gpt-5.6-terra"),
        ("openai", "gpt-4"),
        ("gemini", "gemini-3.1-pro-preview"),
        ("deepseek", "deepseek-v4-pro"),
    ],
)
def test_every_tier_agrees_with_genai_prices(profile, model, prompt):
    theirs = genai_prices.calc_price(
        genai_prices.Usage(input_tokens=prompt, cache_read_tokens=2000, cache_write_tokens=1000, output_tokens=50),
        model,
        genai_request_timestamp=datetime.fromtimestamp(NEW_YEAR, UTC),
    )
    ours = cost(profile, model, Usage(prompt, 2000, 1000, 0, 50))
    assert (ours.input, ours.output) == pytest.approx((float(theirs.input_price), float(theirs.output_price)))


def test_a_12_hour_write_costs_two_and_a_half_inputs_and_warns_of_nothing():
    with warnings.catch_warnings(action="error"):
        found = cost("openai", "gpt-5.6-terra", Usage(100_000, 0, 100_000, 100_000))
    assert found.input == pytest.approx(0.2 * 2.5)


def test_a_price_change_applies_from_its_day():
    before, after = (cost("gemini", "gemini-3.8-flash", Usage(1000), now) for now in (NEW_YEAR - 1, NEW_YEAR))
    assert after.input == pytest.approx(2 * before.input)


@pytest.mark.parametrize("now", [0, 5000.5, -1, 1.8e12, float("nan")])
def test_a_time_that_is_no_date_is_priced_as_today(now, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NEW_YEAR)
    assert cost("gemini", "gemini-3.8-flash", Usage(1_000_000), now).input == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("profile", "model"),
    [("anthropic", "claude-opus-5-9"), ("openai", "gpt-6.9-nova"), ("generic", "gpt-4o"), ("ollama", "gpt-4o")],
)
def test_a_model_without_a_price_costs_none_not_zero(profile, model):
    assert cost(profile, model, Usage(1000)) is None


def test_a_users_price_is_used_with_the_rules_multiples():
    row = {"read": 0.2, "short": {"seconds": 60, "write": 1.5}, "price": {"input": 10, "output": 30}}
    found = cost("generic", "own", Usage(3_000_000, 1_000_000, 1_000_000, 0, 1_000_000), overrides=[row])
    assert (found.input, found.output) == pytest.approx((10 + 2 + 15, 30))


def test_the_price_table_is_imported_only_when_asked_for():
    code = (
        "import sys; from rehit.providers import prices, rulebook; rulebook.Rulebook();"
        "print('genai_prices' in sys.modules); prices.preload(); print('genai_prices.data' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "True"]
