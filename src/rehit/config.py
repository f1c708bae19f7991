"""Settings from flags, `REHIT_*` variables and rehit.toml, in that order of precedence."""

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, get_args
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from rehit.errors import UserError
from rehit.policy import Carrier, Mode, Policy, Profile, Upstream
from rehit.scopes import digested

PUBLIC_URLS: dict[Profile, str] = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com",
    "gemini": "https://generativelanguage.googleapis.com",
}


def _default_data_dir() -> Path:
    from platformdirs import user_data_path

    return user_data_path("rehit", appauthor=False)


class Config(Struct, frozen=True, kw_only=True):
    policy: Policy = Policy()
    upstreams: tuple[Upstream, ...] = tuple(
        Upstream(name=profile, profile=profile, url=url) for profile, url in PUBLIC_URLS.items()
    )
    rules: tuple[Mapping[str, Any], ...] = ()
    warm: tuple[Mapping[str, Any], ...] = ()
    data_dir: Path = msgspec.field(default_factory=_default_data_dir)
    store: str = ""
    """The URL of a shared store. It may hold a password."""
    store_secret: str = ""
    retention_days: float | None = None
    host: str = "127.0.0.1"
    port: int = 8787
    allowed_hosts: tuple[str, ...] = ()
    admin_token: str = ""
    client_token: str = ""
    tls_cert: Path | None = None
    tls_key: Path | None = None
    ca_bundle: Path | None = None
    drain_seconds: float = 900
    quiet: bool = False
    verify_every: int = 0
    capture: Path | None = None
    file: Path | None = None
    """The rehit.toml that was read, if any."""


class _Key(Struct, frozen=True):
    type: Any
    expected: str
    field: str = ""
    """Its name in `Config` or `Policy`, where that differs."""
    separator: str = ""
    """For a list: the pattern that separates items in a variable."""


def _one_of(choices: Any) -> str:
    return "one of " + ", ".join(get_args(choices))


_Text = Annotated[str, Meta(pattern=r"\A[^\x00]+\Z")]
_Word = Annotated[str, Meta(pattern=r"\A[!-~]+\Z")]
_PATH = _Key(_Text, "a path")
_SWITCH = _Key(bool, "true or false")
_TOKEN = _Key(_Word, "ASCII text without spaces")
_STORE = _Key(_Word, "redis://HOST or rediss://HOST, with an optional percent-encoded password, port and database")
_STORE_URL = re.compile(r"rediss?://([^/?#\[\]]*@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/\d*)?(\?[^#]*)?")
_STORE_SECRET = _Key(Annotated[str, Meta(pattern=r"\A[!-~]{32,}\Z")], "32 or more ASCII characters without spaces")
_MAY_BE_SECRET = (_TOKEN, _STORE, _STORE_SECRET)

# A key is also the flag and the variable: data_dir, --data-dir, REHIT_DATA_DIR.
KEYS = {
    "mode": _Key(Mode, _one_of(Mode)),
    "carrier": _Key(Carrier, _one_of(Carrier)),
    "rewrite_signed": _SWITCH,
    "share": _SWITCH,
    "share_paths": _SWITCH,
    "gemini_cache": _SWITCH,
    "keep_warm": _SWITCH,
    "keep_warm_budget": _Key(Annotated[float, Meta(ge=0, le=1e9)], "an amount of USD a day, such as 2.50"),
    "coalesce": _SWITCH,
    "coalesce_seconds": _Key(Annotated[float, Meta(gt=0, le=600)], "a number of seconds above 0, up to 600"),
    "holdout": _Key(Annotated[float, Meta(ge=0, lt=1)], "a share below 100%, such as 10% or 0.1"),
    "capture": _PATH,
    "warm": _Key(tuple[dict[str, Any], ...], "[[warm]] tables in rehit.toml"),
    "slot": _Key(tuple[str, ...], "a list of patterns", "slots", r"[\r\n]+"),
    "keep": _Key(tuple[str, ...], "a list of patterns", "keep", r"[\r\n]+"),
    "upstream": _Key(tuple[str | dict[str, Any], ...], "PROFILE=URL or [[upstream]] tables", "upstreams", r"[\s,]+"),
    "rules": _Key(tuple[dict[str, Any], ...], "[[rules]] tables in rehit.toml"),
    "data_dir": _PATH,
    "store": _STORE,
    "store_secret": _STORE_SECRET,
    "retention_days": _Key(Annotated[float, Meta(gt=0, le=36500)], "a number of days above 0, up to 36500"),
    "host": _Key(_Word, "an address or a host name"),
    "port": _Key(Annotated[int, Meta(ge=0, le=65535)], "a whole number from 0 to 65535"),
    "allow_host": _Key(tuple[_Word, ...], "a list of host names", "allowed_hosts", r"[\s,]+"),
    "admin_token": _TOKEN,
    "client_token": _TOKEN,
    "tls_cert": _PATH,
    "tls_key": _PATH,
    "ca_bundle": _PATH,
    "drain_seconds": _Key(Annotated[float, Meta(ge=0, le=86400)], "a number of seconds from 0 to 86400"),
    "quiet": _SWITCH,
    "verify_every": _Key(Annotated[int, Meta(ge=0)], "a whole number of turns, or 0 for never"),
}


def _as_flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def load_config(path: Path | None, flags: Mapping[str, Any], spell: Callable[[str], str] = _as_flag) -> Config:
    """`flags` goes by the names in `KEYS`. None, or an empty list, is a flag that was not given."""
    path = path or _find_file()
    given = [*(_from_file(path) if path else ()), *_from_variables(), *_from_flags(flags, spell)]
    settings: dict[str, Any] = {}
    for key, (source, value) in {key: (source, value) for key, source, value in given}.items():
        with _blaming(source):
            settings[KEYS[key].field or key] = _convert(key, value)
    if "tls_key" in settings and "tls_cert" not in settings:
        raise UserError("--tls-key needs --tls-cert")
    policy = Policy(**{name: settings.pop(name) for name in Policy.__struct_fields__ if name in settings})
    return Config(policy=policy, file=path, **settings)


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except (UserError, ValueError, RuntimeError) as error:
        raise UserError(f"{source}: {error}") from None
    except OSError as error:
        raise UserError(f"{source}: {error.strerror}") from None


def _find_file() -> Path | None:
    if named := os.environ.get("REHIT_CONFIG"):
        return Path(named)
    return Path("rehit.toml") if os.path.exists("rehit.toml") else None


def _from_file(path: Path) -> Iterator[tuple[str, str, Any]]:
    with _blaming(str(path)):
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise UserError("not UTF-8 text; save it as UTF-8") from None
    for written, value in table.items():
        key = written.replace("-", "_")
        if key not in KEYS:
            raise UserError(f"{path}: unknown key {written!r}{_suggestion(key, KEYS)}")
        if KEYS[key] is _PATH and isinstance(value, str) and value and not value.startswith("~"):
            value = path.parent / value
        yield key, f"{path}: {written}", value


def _from_variables() -> Iterator[tuple[str, str, Any]]:
    for name, text in os.environ.items():
        if not name.startswith("REHIT_") or not text.strip():
            continue
        key = name.removeprefix("REHIT_").lower()
        if key in KEYS:
            separator = KEYS[key].separator
            yield key, name, list(filter(None, re.split(separator, text))) if separator else text.strip()
        # Only a near miss is an error: Kubernetes gives every pod REHIT_SERVICE_HOST and the like.
        elif key != "config" and (close := difflib.get_close_matches(key, [*KEYS, "config"], 1, 0.75)):
            raise UserError(f"unknown variable {name}; did you mean REHIT_{close[0].upper()}?")


def _from_flags(flags: Mapping[str, Any], spell: Callable[[str], str]) -> Iterator[tuple[str, str, Any]]:
    for key, value in flags.items():
        flag = spell(key)
        if key not in KEYS:
            raise UserError(f"unknown flag {flag}")
        if value not in (None, [], ()):
            yield key, flag, value


def _suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), 1)
    return f"; did you mean {close[0]!r}?" if close else ""


def _convert(key: str, value: Any) -> Any:
    spec = KEYS[key]
    if isinstance(value, Path):
        value = str(value)
    if spec.separator and isinstance(value, str):
        value = [value]
    try:
        converted = msgspec.convert(_as_share(value) if key == "holdout" else value, spec.type, strict=False)
    except msgspec.ValidationError:
        shown = "" if spec in _MAY_BE_SECRET or key == "upstream" else f", not {value!r}"
        raise UserError(f"expected {spec.expected}{shown}") from None
    if spec is _PATH:
        return Path(converted).expanduser()
    if spec is _STORE and not _STORE_URL.fullmatch(converted):
        raise UserError(f"expected {spec.expected}")
    if key == "upstream":
        return _upstreams(converted)
    if key in ("slot", "keep"):
        from rehit.plan.declared import compile_spans

        compile_spans(converted)
    return converted


def _as_share(value: Any) -> Any:
    number = re.fullmatch(r"\s*(\d*\.?\d+)\s*(%?)\s*", value) if isinstance(value, str) else None
    return float(number[1]) / (100 if number[2] else 1) if number else value


def _upstreams(entries: Iterable[str | dict[str, Any]]) -> tuple[Upstream, ...]:
    upstreams = tuple(_upstream(_table_of(entry) if isinstance(entry, str) else entry) for entry in entries)
    names = [upstream.name for upstream in upstreams]
    if not names:
        raise UserError("the list is empty")
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"two upstreams are named {twice[0]!r}; tell them apart with NAME:PROFILE=URL")
    return upstreams


def _table_of(text: str) -> dict[str, Any]:
    parts = re.fullmatch(r"(?:([^:=/]+):)?([^:=/]+)(?:=(.+))?", text.strip())
    if not parts:
        raise UserError("expected PROFILE=URL or NAME:PROFILE=URL")
    return {"name": parts[1] or parts[2], "profile": parts[2], "url": parts[3] or ""}


def _upstream(table: dict[str, Any]) -> Upstream:
    if unknown := [key for key in table if key not in Upstream.__struct_fields__]:
        raise UserError(f"unknown field `{unknown[0]}`")
    profile = table.get("profile", "")
    if profile not in get_args(Profile):
        raise UserError(f"the profile must be {_one_of(Profile)}, not {profile!r}")
    url = table.get("url") or PUBLIC_URLS.get(profile, "")
    upstream = msgspec.convert({"name": profile, **table, "url": url}, Upstream)
    if not re.fullmatch(r"(?!v\d+(?:(?:alpha|beta)\d*)?$)[A-Za-z0-9][\w.-]*", upstream.name, re.ASCII):
        raise UserError(f"the name {upstream.name!r} cannot be a mount; use letters, digits and -, and no API version")
    if not re.fullmatch(r"credential|project|upstream|header:[\w-]+", upstream.scope, re.ASCII):
        raise UserError(f"scope must be credential, project, upstream or header:NAME, not {upstream.scope!r}")
    with _blaming(f"the URL of {upstream.name}"):
        check_url(upstream.url)
    scope, credentials = upstream.scope.lower(), digested(upstream.credentials)
    return msgspec.structs.replace(upstream, url=upstream.url.rstrip("/"), scope=scope, credentials=credentials)


def check_url(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", url):
        raise UserError("expected http://HOST or https://HOST, with an optional port and path")
    if "@" in url or parts.query or parts.fragment:
        raise UserError("it cannot hold credentials or a query; callers send their own")
    if parts.port == 0:
        raise UserError("0 is not a port")
