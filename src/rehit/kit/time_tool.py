"""A tool that tells the model the time, so that no clock need be in the prompt."""

import time
from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from rehit.errors import UserError

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


class TimeTool:
    """`get_current_time`. Calling the object is the handler.

    The zone shows only in the result, so users in different zones share one cached prefix.
    """

    name = "get_current_time"
    description = "Returns the user's current local date, weekday, time and time zone."
    instruction = (
        f"You do not know the current date or time. Call {name} whenever the answer depends on either, as with "
        '"today", "tomorrow", an age or a deadline. Do not guess, and do not rely on a result from an earlier turn. '
        "Do not call it otherwise."
    )

    def __init__(self, time_zone: str | tzinfo = "UTC", *, clock: Callable[[], float] = time.time) -> None:
        self.time_zone = time_zone if isinstance(time_zone, tzinfo) else _zone_named(time_zone)
        self._clock = clock

    def __call__(self) -> str:
        return spoken_time(datetime.fromtimestamp(self._clock(), self.time_zone))

    def anthropic(self) -> Any:
        """Return an entry for `tools` in Anthropic Messages."""
        return {"name": self.name, "description": self.description, "input_schema": _no_parameters()}

    def chat(self) -> Any:
        """Return an entry for `tools` in OpenAI Chat Completions."""
        return {"type": "function", "function": self._function()}

    def responses(self) -> Any:
        """Return an entry for `tools` in OpenAI Responses."""
        return {"type": "function", **self._function()}

    def gemini(self) -> Any:
        """Return an entry for `tools` in Gemini, which refuses an object schema with no properties."""
        return {"functionDeclarations": [{"name": self.name, "description": self.description}]}

    def langchain(self) -> "BaseTool":
        """Return a LangChain tool, with the handler in it."""
        from langchain_core.tools import StructuredTool

        return StructuredTool.from_function(lambda: self(), name=self.name, description=self.description)

    def _function(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": _no_parameters(), "strict": True}


def spoken_time(moment: datetime) -> str:
    """Models are poor at working out weekdays, so it is given: `Saturday 2027-01-02T15:05:00+09:00 (Asia/Seoul)`."""
    zone = f" ({moment.tzinfo})" if moment.tzinfo else ""
    return f"{moment:%A} {moment.isoformat(timespec='seconds')}{zone}"


def _no_parameters() -> dict[str, Any]:
    return {"type": "object", "properties": {}, "required": [], "additionalProperties": False}


def _zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):  # A region such as "Asia" is a folder.
        raise UserError(f"unknown time zone {name!r}; use an IANA name such as 'Asia/Seoul' or 'UTC'") from None
