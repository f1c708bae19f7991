"""The `[[warm]]` tables of rehit.toml, checked when the proxy starts and not when it is too late."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from rehit.caller import api_headers, key_header
from rehit.config import Config
from rehit.engine.warming import Sample
from rehit.errors import UserError
from rehit.providers.rulebook import Rulebook
from rehit.warming.samples import addressed, alike, read_samples
from rehit.warming.schedule import Schedule


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    request: str
    at: str
    key_variable: str | list[str] = ""
    long: bool = False
    model: str | None = None
    headers: dict[str, str] = {}


class Appointment(Struct, frozen=True):
    """One table, for one of its keys."""

    schedule: Schedule
    file: Path
    key_variable: str
    long: bool
    model: str | None
    headers: Mapping[str, str]

    @property
    def name(self) -> str:
        return f"{self.file.name} with {self.key_variable}" if self.key_variable else self.file.name

    def samples(self, config: Config, rulebook: Rulebook, now: float) -> list[Sample]:
        """The file is read each time, so that a new prompt needs no restart."""
        samples = read_samples([self.file], config.upstreams, rulebook, now, self.model)
        last = samples[-1].request
        key = key_header(last.upstream.profile, last.wire, self.key_variable)
        return addressed(alike(samples, {**api_headers(last.wire, last.headers), **key, **self.headers}))


def appointments_of(config: Config, rulebook: Rulebook, now: float) -> list[Appointment]:
    found: list[Appointment] = []
    for number, table in enumerate(config.warm, 1):
        try:
            for appointment in _read(table, config.file.parent if config.file else Path()):
                appointment.samples(config, rulebook, now)
                found.append(appointment)
        except (UserError, msgspec.ValidationError) as error:
            raise UserError(f"[[warm]] number {number}: {error}") from None
    return found


def _read(written: Mapping[str, Any], folder: Path) -> Iterator[Appointment]:
    table = msgspec.convert({key.replace("-", "_"): value for key, value in written.items()}, _Table)
    schedule, file = Schedule.parse(table.at), folder / Path(table.request).expanduser()
    headers = {name.lower(): value for name, value in table.headers.items()}
    for variable in [table.key_variable] if isinstance(table.key_variable, str) else table.key_variable or [""]:
        yield Appointment(schedule, file, variable, table.long, table.model, headers)
