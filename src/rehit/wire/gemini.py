"""Gemini generateContent. The server takes camelCase and snake_case, so both are read and the caller's is kept."""

import re
from collections.abc import Mapping
from typing import ClassVar

from rehit.prompt import Json, Path, Prompt, Role, Turn
from rehit.providers.rules import CacheRules
from rehit.wire.blocks import TurnBuilder
from rehit.wire.document import Document, encode
from rehit.wire.format import WireFormat, is_attributed, is_signed, settings, system_texts

PATH = re.compile(r"/([^/]+):(?:generateContent|streamGenerateContent)$")
_DECLARATIONS = ("functionDeclarations", "function_declarations")
_SIGNATURES = ("thoughtSignature", "thought_signature")


class Gemini(WireFormat):
    name = "gemini"
    turns_field = "contents"
    content_field = "parts"
    text_shell: ClassVar[dict[str, str]] = {}
    text_after_results = "nowhere"  # It would start a new turn, and so cut off the loop's thought signatures.

    def model(self, document: Document, path: str) -> Json:
        found = PATH.search(path)
        return found and found[1]

    def read(self, document: Document, headers: Mapping[str, str], rules: CacheRules) -> Prompt:
        field = next((name for name in ("systemInstruction", "system_instruction") if document.field(name)), None)
        system = system_texts(document, (field, "parts"), rules.tokenizer, markable=False) if field else []
        turns = self._turns(document, document.field("contents"), rules.tokenizer)
        return Prompt(
            self.name,
            rules.model,
            self._tools(document, rules.tokenizer),
            tuple(system),
            turns,
            first_turn=0,
            turn_settings=settings(document, ("toolConfig", "tool_config")),
            attributed=is_attributed(system),
            provider_history=bool(document.field("cachedContent") or document.field("cached_content")),
            signed=is_signed(turns),
        )

    def read_tool(self, tool: Json, builder: TurnBuilder) -> None:
        for key, value in tool.items():
            for declaration in value if key in _DECLARATIONS and isinstance(value, list) else [{key: value}]:
                builder.tool(declaration, ())

    def tool_lists(self, document: Document) -> list[Path]:
        tools = document.field("tools")
        entries = [("tools", index) for index in range(len(tools))] if isinstance(tools, list) else []
        paths = [(*entry, key) for entry in entries for key in _DECLARATIONS if key in document.at(entry)]
        lists: list[Path] = [path for path in paths if isinstance(document.at(path), list)]
        return [*lists, ("tools",)] if len(entries) > 1 else lists

    def read_turn(self, message: Json, tokenizer: str) -> Turn:
        builder = TurnBuilder(Role.ASSISTANT if message.get("role") == "model" else Role.USER, tokenizer)
        parts = message.get("parts") or []
        if not isinstance(parts, list):
            raise TypeError("`parts` is not a list")
        for index, part in enumerate(parts):
            path = ("parts", index)
            if signature := _either(part, *_SIGNATURES):
                builder.sign(signature, is_billed=True)
            if call := _either(part, "functionCall", "function_call"):
                builder.call(call, f"{call.get('name')}{encode(call.get('args')).decode()}", path)
            elif result := _either(part, "functionResponse", "function_response"):
                builder.result(result.get("name"), result.get("response"), path)
            elif isinstance(part.get("text"), str):
                builder.text(part["text"], path, markable=False)
            else:
                builder.other({key: value for key, value in part.items() if key not in _SIGNATURES}, path)
        return builder.build()


def _either(part: Json, camel: str, snake: str) -> Json:
    return part.get(camel) or part.get(snake)
