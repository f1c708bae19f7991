"""Anthropic Messages."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

from rehit.prompt import Json, Prompt, Role, Turn
from rehit.providers.rules import CacheRules
from rehit.wire.blocks import TurnBuilder
from rehit.wire.document import Document, encode
from rehit.wire.format import WireFormat, digests, each_part, is_attributed, is_signed, settings, system_texts
from rehit.wire.markers import CLAUDE_FIELD, lifetime_on

# Bedrock and Vertex take the model from the path.
CLOUD_PATH = re.compile(
    r"/model/(.+)/invoke(?:-with-response-stream)?$"
    r"|/publishers/anthropic/models/(?!count-tokens)([^/]+):(?:rawPredict|streamRawPredict)$"
)
_ROLES = {role.value: role for role in Role}
_MARKABLE = frozenset(("image", "document", "search_result"))
_SERVER_CALLS = frozenset(("server_tool_use", "mcp_tool_use"))


class Anthropic(WireFormat):
    name = "anthropic"
    turns_field = "messages"
    text_after_results = "part"

    def model(self, document: Document, path: str) -> Json:
        cloud = CLOUD_PATH.search(path)
        return unquote(cloud[1] or cloud[2]) if cloud else document.field("model")

    def read(self, document: Document, headers: Mapping[str, str], rules: CacheRules) -> Prompt:
        system = system_texts(document, ("system",), rules.tokenizer) if "system" in document.root else []
        turns = self._turns(document, document.field("messages"), rules.tokenizer)
        thinking = document.plain("thinking")
        managed = document.plain("context_management")
        return Prompt(
            self.name,
            rules.model,
            self._tools(document, rules.tokenizer),
            tuple(system),
            turns,
            first_turn=0,
            settings=settings(document, ("thinking", "output_config", "speed")),
            turn_settings=settings(document, ("tool_choice", "context_management"))
            + _betas(headers.get("anthropic-beta", "")),
            automatic_marker=lifetime_on({CLAUDE_FIELD: document.plain(CLAUDE_FIELD)}),
            attributed=is_attributed(system),
            provider_history=document.field("thread") is not None,
            thinking=bool(thinking) and thinking.get("type") != "disabled",
            compacts=bool(managed) and b"compact" in encode(managed),
            signed=is_signed(turns),
        )

    def read_tool(self, tool: Json, builder: TurnBuilder) -> None:
        if not tool.get("defer_loading"):  # A deferred tool lies outside the prefix.
            builder.tool(tool, (), markable=True)

    def read_turn(self, message: Json, tokenizer: str) -> Turn:
        if not isinstance(message["content"], str | list):
            raise TypeError("`content` is neither a string nor a list")
        builder = TurnBuilder(_ROLES[message["role"]], tokenizer)
        markable = "clear_at" not in message
        unanswered = set()

        for path, part in each_part(message["content"], "content", lambda t, p: builder.text(t, p, markable=markable)):
            kind = part["type"]
            if kind == "text":
                builder.text(part["text"], path, part, markable=markable)
            elif kind in ("thinking", "redacted_thinking"):
                builder.reasoning(part.get("signature") or part.get("data"), part.get("thinking") or "", path)
            elif kind == "tool_use":
                builder.call(part, part["name"] + encode(part["input"]).decode(), path, markable=True, part=part)
                builder.results_only |= (part.get("caller") or {}).get("type", "direct") != "direct"
            elif kind == "tool_result":
                call = [part["tool_use_id"], bool(part.get("is_error"))]
                builder.result(call, part.get("content", ""), path, markable=True, part=part)
            else:
                builder.other(part, path, markable=kind in _MARKABLE)
                if kind in _SERVER_CALLS:
                    unanswered.add(part.get("id"))
                elif kind == "compaction":
                    builder.sign(part)
                unanswered.discard(part.get("tool_use_id"))
        builder.results_only |= bool(unanswered)
        return builder.build()


@lru_cache(64)
def _betas(header: str) -> tuple[tuple[str, int], ...]:
    betas = sorted(beta.strip() for beta in header.split(",") if beta)
    return digests([("anthropic-beta", betas or None)])
