"""What a usage costs, at the list prices of its day."""

import time
from datetime import UTC, datetime
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec import Struct

from rehit.prompt import Usage
from rehit.providers.names import undated
from rehit.providers.rules import CacheRules

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

_HOUR = 3600
_PER_MILLION = 1e-6
# Prices change at midnight or, off peak, on the half hour.
_PRICE_PERIOD = 1800
# A log without real times counts from near zero; one in milliseconds lies beyond any calendar.
_EARLIEST, _LATEST = 1e9, 1e11


class Cost(Struct, frozen=True, gc=False):
    """USD."""

    input: float
    output: float


class _Rates(Struct, frozen=True):
    """USD per million tokens, for prompts of more than `above` tokens. None where no price is listed."""

    above: int
    input: float
    output: float
    read: float | None = None
    write: float | None = None
    hour_write: float | None = None


def preload() -> None:
    """Do the slow import now, so that the first request does not wait for it."""
    import_module("genai_prices.data")


def cost_of(usage: Usage, rules: CacheRules, now: float) -> Cost | None:
    """None where the model has no price."""
    rates = _rates_for(usage.input_tokens, rules, now)
    if rates is None:
        return None
    write = rates.input * rules.short.write if rates.write is None else rates.write
    plain_tokens = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
    prompt = (
        plain_tokens * rates.input
        + usage.cache_read_tokens * (rates.input if rates.read is None else rates.read)
        + usage.cache_write_tokens * write
        + usage.long_write_tokens * (_long_write(rates, rules, write) - write)
    )
    return Cost(prompt * _PER_MILLION, usage.output_tokens * rates.output * _PER_MILLION)


def _long_write(rates: _Rates, rules: CacheRules, short_write: float) -> float:
    # genai-prices knows no long lifetime but the hour.
    if rules.long and (rules.long.seconds != _HOUR or rates.hour_write is None):
        return rates.input * rules.long.write
    return short_write if rates.hour_write is None else rates.hour_write


def _rates_for(prompt_tokens: int, rules: CacheRules, now: float) -> _Rates | None:
    if rules.price:
        return _Rates(0, rules.price.input, rules.price.output, read=rules.price.input * rules.read)
    if not rules.price_provider:
        return None
    moment = now if _EARLIEST <= now < _LATEST else time.time()
    for rates in _tiers(rules.price_provider, rules.model, int(moment // _PRICE_PERIOD)):
        if prompt_tokens > rates.above or not rates.above:
            return rates
    return None


@lru_cache(1024)
def _tiers(provider: str, model: str, period: int) -> tuple[_Rates, ...]:
    """Longest prompts first. A tier's rates apply to the whole request."""
    listed = _find_model(provider, model)
    if listed is None:
        return ()
    prices = listed.get_prices(datetime.fromtimestamp(period * _PRICE_PERIOD, UTC))
    starts = {tier.start for price in vars(prices).values() for tier in getattr(price, "tiers", ())}
    tiers = (_rates_above(start, prices) for start in sorted({0, *starts}, reverse=True))
    return tuple(rates for rates in tiers if rates)


def _rates_above(start: int, prices: "ModelPrice") -> _Rates | None:
    from genai_prices.types import TieredPrices

    def rate(key: str) -> float | None:
        price = getattr(prices, key)
        if isinstance(price, TieredPrices):
            price = next((tier.price for tier in reversed(price.tiers) if tier.start <= start), price.base)
        return None if price is None else float(price)

    prompt, output = rate("input_mtok"), rate("output_mtok")
    if prompt is None or output is None:
        return None
    return _Rates(start, prompt, output, rate("cache_read_mtok"), rate("cache_write_mtok"), rate("cache_write_1h_mtok"))


@lru_cache(1024)
def _find_model(provider: str, model: str) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot

    for name in (model, undated(model)):
        try:
            return get_snapshot().find_provider_model(name, None, provider, None)[1]
        except LookupError:
            continue
    return None
