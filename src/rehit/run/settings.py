"""Reads a client's own settings, and never writes them."""

from collections.abc import Callable, Mapping
from pathlib import Path

from rehit.errors import UserError
from rehit.prompt import Json


def read_settings(file: Path, parse: Callable[[str], Json]) -> Json:
    """A file that cannot be read might name another host, so that raises `UserError`."""
    try:
        if file.exists() and not file.is_file():  # Reading a pipe would take its content from the client.
            raise OSError
        return parse(file.read_text("utf-8-sig").strip() or "{}" * (file.suffix == ".json"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError):
        raise UserError(f"rehit cannot read {file}, which may set its base URL") from None


def table_at(settings: Json, *keys: str) -> Mapping[str, Json]:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}
