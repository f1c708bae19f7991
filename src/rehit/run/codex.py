"""Codex: one `-c` override of the base URL. The provider keeps its name, by which Codex lists sessions."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from rehit.config import PUBLIC_URLS
from rehit.errors import UserError
from rehit.prompt import Json
from rehit.run.launch import Launch
from rehit.run.routes import Routes
from rehit.run.settings import read_settings, table_at

_OVERRIDE = ("-c", "--config")
_SYSTEM_SETTINGS = Path("/etc/codex/config.toml")


def prepare(launch: Launch, routes: Routes) -> None:
    home = launch.home_of("CODEX_HOME", ".codex")
    settings = {key: value for layer in _layers(launch, home) for key, value in _flattened(layer)}
    provider = "oss" if "--oss" in launch.arguments else settings.get("model_provider", "openai")
    key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
    if provider != "openai" and not (settings.get(key) and re.fullmatch(r"[\w-]+", str(provider))):
        raise UserError(f"its settings give no base_url that rehit can replace for the provider {provider!r}")
    url = routes.stand_in(str(settings.get(key) or _default_url(launch, home)))
    # Overrides after a subcommand replace those before it, so ours joins the user's last.
    after = max((index + 1 for index, _ in launch.places_of(*_OVERRIDE)), default=None)
    launch.insert("-c", f"{key}={url}", at=after)


def _layers(launch: Launch, home: Path) -> Iterator[Json]:
    """Weakest first. Codex takes no provider from a project's own settings."""
    yield read_settings(_SYSTEM_SETTINGS, tomllib.loads)
    if "--ignore-user-config" not in launch.arguments:
        yield read_settings(home / "config.toml", tomllib.loads)
    if profile := launch.option("-p", "--profile"):
        yield read_settings(home / f"{profile}.config.toml", tomllib.loads)
    for _, override in launch.places_of(*_OVERRIDE):
        key, _, text = override.partition("=")
        try:
            yield {key.strip(): tomllib.loads(f"value = {text}")["value"]}
        except tomllib.TOMLDecodeError:  # Codex too takes what is not TOML as a string.
            yield {key.strip(): text.strip().strip("\"'")}


def _flattened(table: Json, prefix: str = "") -> Iterator[tuple[str, Json]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _default_url(launch: Launch, home: Path) -> str:
    """A ChatGPT login is meant for another host than an API key is."""
    login = table_at(read_settings(home / "auth.json", json.loads))
    stored_key = login.get("OPENAI_API_KEY") and login.get("auth_mode", "apikey") == "apikey"
    given_key = launch.environment.get("CODEX_API_KEY") and {"exec", "e"} & {*launch.arguments}
    if not (stored_key or given_key):
        raise UserError("it has no API key in auth.json or CODEX_API_KEY, and a ChatGPT login is left alone")
    return f"{PUBLIC_URLS['openai']}/v1"
