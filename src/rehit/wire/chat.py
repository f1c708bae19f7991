"""OpenAI Chat Completions, as also spoken by gateways and local engines."""

import re
from collections.abc import Mapping

from rehit.prompt import Json, Prompt, Role, Turn
from rehit.providers.rules import CacheRules
from rehit.wire import openai
from rehit.wire.blocks import TurnBuilder
from rehit.wire.document import Document, encode
from rehit.wire.format import WireFormat, each_part, is_attributed, is_signed, settings

_THINKING = ("reasoning_effort", "reasoning", "thinking")
# Gateways each have a field of their own for other providers' signed reasoning.
_SIGNATURE = re.compile(rb'"(?:\w*signatures?|data)":\[?"([^"]+)"')


class Chat(WireFormat):
    name = "chat"
    turns_field = "messages"

    def read(self, document: Document, headers: Mapping[str, str], rules: CacheRules) -> Prompt:
        system, first_turn = openai.leading_system(document, "messages", 0, rules.tokenizer)
        turns = self._turns(document, document.field("messages")[first_turn:], rules.tokenizer)
        return Prompt(
            self.name,
            rules.model,
            self._tools(document, rules.tokenizer),
            tuple(system),
            turns,
            first_turn,
            settings=settings(document, (*openai.SETTINGS, *_THINKING, "response_format", "verbosity", "functions")),
            turn_settings=settings(document, ("tool_choice",)) if rules.matching == "markers" else (),
            automatic_marker=openai.automatic_marker(document, rules),
            attributed=is_attributed(system),
            thinking=any(document.field(name) for name in _THINKING),
            signed=is_signed(turns),
        )

    def read_tool(self, tool: Json, builder: TurnBuilder) -> None:
        builder.tool(tool, ())
        builder.pin_marker(tool.get("function"))

    def read_turn(self, message: Json, tokenizer: str) -> Turn:
        builder = TurnBuilder(openai.ROLES[message["role"]], tokenizer)
        content = message.get("content")
        if builder.role is Role.TOOL:
            _read_result(message, builder)
        else:
            for path, part in each_part(content, "content", builder.text):
                if part["type"] == "text":
                    builder.text(part["text"], path, part)
                elif part["type"] in ("thinking", "redacted_thinking"):
                    builder.reasoning(part.get("signature") or part.get("data"), "", path)
                else:
                    builder.other(part, path, markable=part["type"] == "image_url")
        for index, call in enumerate(message.get("tool_calls") or ()):
            function = call.get("function") or call.get("custom") or {}
            words = f"{function.get('name')}{function.get('arguments') or function.get('input')}"
            builder.call({"id": call.get("id"), **function}, words, ("tool_calls", index))
            builder.pin_marker(call)
        if builder.role is Role.ASSISTANT:
            builder.sign(_SIGNATURE.findall(encode({**message, "content": None})))
        builder.pin_marker(message)
        return builder.build()


def _read_result(message: Json, builder: TurnBuilder) -> None:
    content, call_id = message.get("content"), message.get("tool_call_id")
    if isinstance(content, list) and content:
        builder.result(call_id, content, ("content", len(content) - 1), markable=True, part=content[-1])
    else:
        markable = message["role"] == "tool" and isinstance(content, str) and bool(content.strip())
        builder.result(call_id, content, ("content",), markable=markable)
