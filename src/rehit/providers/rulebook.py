"""Finds the cache rules for a request: the rows of rules.toml, then the user's."""

import datetime
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from rehit.errors import UserError
from rehit.policy import Profile, Upstream
from rehit.prompt import WireName
from rehit.providers.names import own_name, undated
from rehit.providers.rules import CacheRules
from rehit.providers.tokens import TOKENIZERS

# Model names come from callers, so both their number and their length are bounded.
_REMEMBERED = 1024
_LONGEST_NAME = 256


class _Selector(Struct, frozen=True):
    models: tuple[str, ...] = ("*",)
    profiles: tuple[Profile, ...] | None = None
    wires: tuple[WireName, ...] | None = None
    inherit: bool = True

    def matches(self, profile: Profile, wire: WireName, names: set[str]) -> bool:
        return (
            (self.profiles is None or profile in self.profiles)
            and (self.wires is None or wire in self.wires)
            and any(fnmatchcase(name, pattern.lower()) for pattern in self.models for name in names)
        )


class _Row(Struct, frozen=True):
    selector: _Selector
    fields: dict[str, Any]


class Rulebook:
    def __init__(self, overrides: Sequence[Mapping[str, Any]] = ()) -> None:
        self._rows = (*_built_in_rows(), *_user_rows(overrides))
        self._remembered = lru_cache(_REMEMBERED)(self._resolve)

    def rules_for(self, upstream: Upstream, wire: WireName, model: str) -> CacheRules:
        return self._remembered(upstream.profile, wire, upstream.aliases.get(model, model)[-_LONGEST_NAME:])

    def _resolve(self, profile: Profile, wire: WireName, model: str) -> CacheRules:
        name = own_name(model)
        names = {model.lower(), name.lower(), undated(name).lower()}
        fields: dict[str, Any] = {}
        for row in self._rows:
            if row.selector.matches(profile, wire, names):
                fields = (fields if row.selector.inherit else {}) | row.fields
        return msgspec.structs.replace(CacheRules(model=name), **fields)


@cache
def _built_in_rows() -> tuple[_Row, ...]:
    table = tomllib.loads(Path(__file__).with_name("rules.toml").read_text(encoding="utf-8"))
    return tuple(_read_row(row) for row in table["rules"])


def _user_rows(tables: Sequence[Mapping[str, Any]]) -> Iterator[_Row]:
    for number, table in enumerate(tables, 1):
        try:
            yield _read_row(table)
        except ValueError as error:
            raise UserError(f"[[rules]] table {number}: {str(error).replace('`$.', '`')}") from None


def _read_row(table: Mapping[str, Any]) -> _Row:
    selector = msgspec.convert(table, _Selector)
    given = {key: _from_toml(key, value) for key, value in table.items() if key not in _Selector.__struct_fields__}
    rules = msgspec.convert(given, CacheRules)
    _check_ranges(rules)
    return _Row(selector, {key: getattr(rules, key) for key in given})


def _from_toml(key: str, value: Any) -> Any:
    if value is False and key in ("long", "price", "storage_price"):  # TOML has no null.
        return None
    return value.isoformat() if isinstance(value, datetime.date) else value


def _check_ranges(rules: CacheRules) -> None:
    if rules.tokenizer not in TOKENIZERS:
        raise ValueError(f"`tokenizer` must be one of {', '.join(TOKENIZERS)}")
    for key, value, least in _numbers(rules):
        if not least <= value < math.inf:
            raise ValueError(f"`{key}` must be {least} or more, not {value}")
    if not 0 <= rules.read <= 1:
        raise ValueError(f"`read` is a share of the input price, from 0 to 1, not {rules.read}")


def _numbers(rules: CacheRules) -> Iterator[tuple[str, float, int]]:
    """Each number of the rules, with its key and its least value."""
    for key in ("min_tokens", "explicit_min_tokens", "max_markers", "prompt_overhead", "tools_overhead"):
        yield key, getattr(rules, key), 0
    for key in ("step_tokens", "look_back"):
        yield key, getattr(rules, key), 1
    for key, lifetime in (("short", rules.short), ("long", rules.long)):
        if lifetime:
            yield f"{key}.seconds", lifetime.seconds, 1
            yield f"{key}.write", lifetime.write, 1
    if rules.storage_price is not None:
        yield "storage_price", rules.storage_price, 0
    if rules.price:
        yield "price.input", rules.price.input, 0
        yield "price.output", rules.price.output, 0
