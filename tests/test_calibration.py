"""The token estimates and the cache model, held to real bills."""

from statistics import median

import pytest

from benchmarks.calibration import Sample, cold_starts, large_text_requests, load, score
from rehit.prompt import Usage


@pytest.fixture(scope="module")
def recorded(workloads):
    return load(workloads / "recorded")


def test_anthropic_cold_starts_are_simulated_as_they_were_billed(recorded):
    result = score(cold_starts(recorded, "anthropic"))
    assert (result.requests, result.billed_hits) == (112, 35)
    assert result.outcome_and_share_right >= 0.97
    assert result.hits_found >= 33


@pytest.mark.parametrize("provider", ["anthropic", "openai", "gemini"])
def test_the_median_token_estimate_is_within_8_percent(recorded, provider):
    large = large_text_requests(recorded, provider)
    assert len(large) >= 30
    assert median(sample.token_error for sample in large) <= 0.08


def test_a_wrong_outcome_or_a_wrong_share_lowers_the_score():
    reads = [(900, 920), (900, 700), (0, 10), (900, 0)]
    result = score([Sample("", "", "", Usage(1000, billed), Usage(1000, ours), 0, True) for billed, ours in reads])
    assert (result.hits_found, result.outcome_right, result.outcome_and_share_right) == (2, 0.5, 0.25)
