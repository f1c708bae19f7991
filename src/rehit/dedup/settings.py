"""A sender's settings, which are the same for `rehit.wrap` and for Pi's config.json."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from rehit.errors import UserError


class Settings(Struct, frozen=True):
    enabled: bool = True
    force_interval: Annotated[int, Meta(ge=0)] = 0
    """Send in full on every Nth turn. 0 is never."""
    force_on_change: bool = True


def read_settings(values: object, source: str) -> Settings:
    try:
        settings = msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{source}: {error}") from None
    if not settings.force_on_change:
        raise UserError(f"{source}: force_on_change cannot be false, since the model would then get a stale prompt")
    return settings
