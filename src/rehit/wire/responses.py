"""OpenAI Responses."""

from collections.abc import Mapping
from typing import ClassVar

from rehit.prompt import Json, Prompt, Role, Turn
from rehit.providers.rules import CacheRules
from rehit.wire import openai
from rehit.wire.blocks import TurnBuilder
from rehit.wire.document import Document, raw_bytes
from rehit.wire.format import WireFormat, each_part, is_attributed, is_signed, settings, system_texts

INSTRUCTIONS = ("instructions",)
_HISTORY = ("previous_response_id", "conversation", "prompt")
_UNSEEN_BY_MODEL = ("id", "status")


class Responses(WireFormat):
    name = "responses"
    turns_field = "input"
    text_shell: ClassVar[dict[str, str]] = {"type": "input_text"}

    def read(self, document: Document, headers: Mapping[str, str], rules: CacheRules) -> Prompt:
        tokenizer, items = rules.tokenizer, document.field("input")
        tools = self._tools(document, tokenizer)
        system = []
        if document.field("instructions"):
            system = system_texts(document, INSTRUCTIONS, tokenizer, markable=False)
        if isinstance(items, list):
            tool_items = _count_tool_items(document)
            tools += tuple(self._turn(raw_bytes(item), tokenizer) for item in items[:tool_items])
            messages, first_turn = openai.leading_system(document, "input", tool_items, tokenizer)
            system += messages
            turns = self._turns(document, items[first_turn:], tokenizer)
        else:
            first_turn = 0
            turns = self._turns(document, [{"role": "user", "content": items}] if items else [], tokenizer)
        return Prompt(
            self.name,
            rules.model,
            tools,
            tuple(system),
            turns,
            first_turn,
            settings=settings(document, (*openai.SETTINGS, "reasoning", "text", "context_management")),
            automatic_marker=openai.automatic_marker(document, rules),
            attributed=is_attributed(system),
            provider_history=any(document.field(name) for name in _HISTORY),
            stored=document.field("store") is not False,
            thinking=bool(document.field("reasoning")),
            signed=is_signed(turns),
        )

    def read_turn(self, message: Json, tokenizer: str) -> Turn:
        kind = message.get("type") or ("message" if "role" in message else "item_reference")
        if kind == "message":
            return _read_message(message, tokenizer)
        item = {key: value for key, value in message.items() if key not in _UNSEEN_BY_MODEL}
        is_result = kind.endswith(("_output", "_response"))
        builder = TurnBuilder(Role.TOOL if is_result else Role.ASSISTANT, tokenizer, is_message=False)
        if kind in ("reasoning", "compaction"):
            builder.reasoning(message.get("encrypted_content") or message.get("id"), "", ())
        elif kind == "function_call":
            builder.call(item, f"{item.get('name')}{item.get('arguments')}", ())
        elif is_result:
            _read_result(item, builder)
        elif kind == "additional_tools":
            builder.role = Role.SYSTEM
            builder.tool(item, ())
        else:
            builder.other(message if kind == "item_reference" else item, ())
        return builder.build()


def _count_tool_items(document: Document) -> int:
    count = 0
    while count < len(document.at(("input",))) and "tools" in document.at(("input", count)):
        count += 1
    return count


def _read_message(message: Json, tokenizer: str) -> Turn:
    builder = TurnBuilder(openai.ROLES[message["role"]], tokenizer)
    is_input = builder.role is not Role.ASSISTANT
    for path, part in each_part(message["content"], "content", lambda t, p: builder.text(t, p, markable=is_input)):
        if part["type"] in ("input_text", "output_text"):
            builder.text(part["text"], path, part, markable=is_input)
        else:
            builder.other(part, path, markable=part["type"] in ("input_image", "input_file"))
    return builder.build()


def _read_result(item: Json, builder: TurnBuilder) -> None:
    output, markable = item.get("output", item), item["type"] == "function_call_output"
    if isinstance(output, list) and output:
        builder.result(item.get("call_id"), output, ("output", len(output) - 1), markable=markable, part=output[-1])
    else:
        markable = markable and isinstance(output, str) and bool(output.strip())
        builder.result(item.get("call_id"), output, ("output",), markable=markable)
