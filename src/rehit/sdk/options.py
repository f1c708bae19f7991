"""The keywords of `wrap`, checked and joined with the settings that `rehit serve` reads."""

import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import Struct

from rehit.config import load_config
from rehit.errors import UserError
from rehit.labels import LONGEST_LABEL
from rehit.policy import Profile
from rehit.prompt import Record
from rehit.sdk.books import MEMORY, Books, Place, books_for
from rehit.sdk.dedup import Dedup, dedup_for


class Options(Struct, frozen=True):
    books: Books
    profile: Profile | None
    aliases: dict[str, str]
    on_usage: Callable[[Record], object] | None
    dedup: Dedup | None = None
    label: str = ""


def read_options(
    *,
    profile: Profile | None = None,
    aliases: Mapping[str, str] | None = None,
    store: object = None,
    on_usage: Callable[[Record], object] | None = None,
    dedup: object = None,
    label: object = None,
    **flags: Any,
) -> Options:
    if profile is not None and profile not in get_args(Profile):
        raise UserError(f"profile: expected one of {', '.join(get_args(Profile))}, not {profile!r}")
    if on_usage is not None and (not callable(on_usage) or inspect.iscoroutinefunction(on_usage)):
        raise UserError("on_usage: expected a plain function, not async, that takes one record")
    try:
        names = msgspec.convert(aliases or {}, dict[str, str])
    except msgspec.ValidationError:
        raise UserError("aliases: expected a dict from deployment names to model names") from None
    if dedup not in (None, False):
        if flags:
            raise UserError(f"dedup leaves the arranging to the gateway, so set {next(iter(flags))} there")
        # The gateway keeps the ledger, perhaps in the same folder.
        flags, store = {"mode": "observe"}, MEMORY if store is None else store
    if isinstance(store, str) and "://" in store:
        flags, store = {**flags, "store": store}, None
    config = load_config(None, flags, lambda key: "slots" if key == "slot" else key)
    books = books_for(config, (config.store or _place(config.data_dir)) if store is None else _place(store))
    sender = None if dedup is None else dedup_for(dedup, config.data_dir)
    return Options(books, profile, names, on_usage, sender, _label(label))


def _label(label: object) -> str:
    if label is None:
        return ""
    if not isinstance(label, str) or len(label) > LONGEST_LABEL or not label.isprintable():
        raise UserError(f"label: expected one line of text, of {LONGEST_LABEL} characters at most")
    return label.strip()


def _place(store: Any) -> Place:
    if isinstance(store, str) and store in (MEMORY, ":memory:"):  # The second is SQLite's spelling.
        return MEMORY
    if isinstance(store, str | os.PathLike) and os.fspath(store):
        return Path(store).expanduser().absolute()
    if not all(hasattr(store, name) for name in ("load", "save", "durable")):
        raise UserError('store: expected a folder, "memory", or a Store with load, save and durable')
    place: Place = store
    return place
