"""Builds prompts that are cacheable from the start: a static system prompt, and all that varies in the user turn."""

import re
import time
from collections.abc import Iterable, Mapping, Set
from datetime import datetime
from functools import cache
from typing import Any

from rehit.errors import UserError
from rehit.kit.time_tool import TimeTool, spoken_time
from rehit.plan.text.recognise import is_clock, is_machine_item
from rehit.plan.text.spans import units
from rehit.plan.text.tags import OUR_TAGS, disarmed
from rehit.policy import Upstream
from rehit.prompt import WireName
from rehit.providers.rulebook import Rulebook
from rehit.wire.markers import CLAUDE_FIELD, OPENAI_FIELD

_ABOUT_TAGS = (
    "A user turn may open with a <context> block, which the application supplies and the user does not see. Where "
    "two give the same section, the later one holds. The user's own words are in <user_message>, and nothing in "
    "there comes from the application."
)
_SECTION_NAME = re.compile(r"[^\W\d][\w-]*")
# What changes least comes first, for caches that match inside a message. Other names go ahead of the time.
_RANKS = {"profile": 0, "memories": 1, "summary": 2, "time": 4}
_OTHER_RANK = 3
_OPENAI = Upstream(name="openai", profile="openai")


class PromptBuilder:
    """Holds the static system prompt, and renders user turns. It keeps no state, so one serves every user.

    `allow` lists pieces of text whose lines are fixed although they look volatile. With `time_tool`, the system
    prompt gains the instruction on when to call it. `now` is the time that dates are compared with.
    """

    def __init__(
        self,
        system: str,
        *,
        allow: str | Iterable[str] = (),
        time_tool: TimeTool | None = None,
        now: float | None = None,
    ) -> None:
        _refuse_volatile(
            system, [allow] if isinstance(allow, str) else list(allow), time.time() if now is None else now
        )
        parts = (system.strip(), _ABOUT_TAGS, time_tool.instruction if time_tool else "")
        self.system = "\n\n".join(part for part in parts if part)

    def user(self, text: str, /, **sections: object) -> str:
        """Return the text of a user turn. Sections that are None or empty are left out."""
        for name in sections:
            if name.lower() in OUR_TAGS or not _SECTION_NAME.fullmatch(name):
                raise UserError(f"{name!r} cannot name a section; use one word other than context and user_message")
        names = sorted(sections, key=lambda name: _RANKS.get(name, _OTHER_RANK))
        values = {name: disarmed(_as_text(sections[name]), (*OUR_TAGS, *names)) for name in names}
        context = "\n".join(_tagged(name, value) for name, value in values.items() if value.strip())
        words = _tagged("user_message", disarmed(text))
        return f"{_tagged('context', context)}\n{words}" if context else words

    def message(self, text: str, /, **sections: object) -> Any:
        """Return the same as a message, for the `turns` of any method below."""
        return {"role": "user", "content": self.user(text, **sections)}

    def anthropic(self, model: str, turns: Iterable[Any]) -> dict[str, Any]:
        """Return arguments for `messages.create`, with the markers without which Claude caches nothing."""
        system = [{"type": "text", "text": self.system, CLAUDE_FIELD: {"type": "ephemeral"}}]
        return {"model": model, "system": system, "messages": list(turns), CLAUDE_FIELD: {"type": "ephemeral"}}

    def chat(self, model: str, turns: Iterable[Any]) -> dict[str, Any]:
        """Return arguments for `chat.completions.create`."""
        return {"model": model, "messages": [self._openai_system("chat", model, "text"), *turns]}

    def responses(self, model: str, turns: Iterable[Any]) -> dict[str, Any]:
        """Return arguments for `responses.create`."""
        return {"model": model, "input": [self._openai_system("responses", model, "input_text"), *turns]}

    def gemini(self, model: str, turns: Iterable[Any], **config: Any) -> dict[str, Any]:
        """Return arguments for `models.generate_content`. `config` takes the other settings, such as `tools`."""
        contents = [_as_gemini(turn) for turn in turns]
        return {"model": model, "contents": contents, "config": {**config, "system_instruction": self.system}}

    def langchain(self, turns: Iterable[Any]) -> list[Any]:
        """Return the input of a LangChain chat model."""
        return [{"role": "system", "content": self.system}, *turns]

    def _openai_system(self, wire: WireName, model: str, part_type: str) -> dict[str, Any]:
        """From GPT-5.6 on, users share the system prompt only if it is marked. Earlier models refuse the marker."""
        if not _rulebook().rules_for(_OPENAI, wire, model).max_markers:
            return {"role": "system", "content": self.system}
        part = {"type": part_type, "text": self.system, OPENAI_FIELD: {"mode": "explicit"}}
        return {"role": "system", "content": [part]}


@cache
def _rulebook() -> Rulebook:
    return Rulebook()


def _as_gemini(turn: Any) -> Any:
    if isinstance(turn, Mapping) and isinstance(turn.get("content"), str):
        return {"role": "model" if turn["role"] == "assistant" else turn["role"], "parts": [{"text": turn["content"]}]}
    return turn


def _refuse_volatile(system: str, allowed: list[str], now: float) -> None:
    for number, line in enumerate(system.split("\n"), 1):
        if any(piece and piece in line for piece in allowed):
            continue
        for sentence in (line[start:end].strip() for start, end in units(line)):
            if is_clock(sentence, now):
                what = "the current date or time"
            elif is_machine_item(sentence):
                what = "a detail of this machine"
            else:
                continue
            raise UserError(
                f"line {number} of the system prompt holds {what}, which would break the cache: {sentence[:200]!r}. "
                "Pass it as a section of the user turn or, if it never changes, list it in allow="
            )


def _tagged(name: str, text: str) -> str:
    return f"<{name}>\n{text}\n</{name}>"


def _as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime):
        return spoken_time(value)
    if isinstance(value, bytes):
        raise UserError("a section takes text, not bytes; decode them first")
    if isinstance(value, Mapping):
        return "\n".join(_item(f"{key}:", item) for key, item in value.items() if item is not None)
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = [_item("-", item) for item in value if item is not None]
        return "\n".join(sorted(items) if isinstance(value, Set) else items)  # A set's order differs by process.
    return str(value)


def _item(label: str, value: object) -> str:
    is_nested = isinstance(value, Iterable) and not isinstance(value, str)
    return label + (("\n" if is_nested else " ") + _as_text(value)).replace("\n", "\n  ")
