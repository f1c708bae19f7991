"""Claude's signed thinking, with no state: a signature carries fingerprints of all that it is bound to."""

import json
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from typing import NamedTuple

from rehit.prompt import Json
from rehit.providers.rules import CacheRules
from rehit.simulator.checks.fault import Fault, parts_of

BINDING_BETA = "thinking-binding-controls-2026-08-01"
_ISSUER = "simulated"
_THINKING = ("thinking", "redacted_thinking")


class _Signature(NamedTuple):
    issuer: str
    serial: str
    thought: str
    prefix: str
    previous: str
    """Of the thinking block before this one; empty if there was none."""


class _Context:
    """A running fingerprint of what the model has read. Markers, key order and thinking are left out of it."""

    def __init__(self, body: Json) -> None:
        self._hash = blake2b(digest_size=12)
        self.previous = ""
        for tool in body.get("tools") or ():
            if not tool.get("defer_loading"):
                self.read("tools", tool)
        for block in parts_of(body.get("system")):
            self.read("system prompt", block)

    def read(self, role: str, block: Json) -> None:
        if block.get("type") in _THINKING:
            self.previous = _fingerprint(block.get("signature") or block.get("data") or "")
        else:
            self._hash.update(json.dumps([role, _plain(block)], sort_keys=True).encode())

    @property
    def prefix(self) -> str:
        return self._hash.hexdigest()

    def matches(self, signature: _Signature) -> bool:
        # The oldest blocks may be left out, but not one between two that are kept.
        return signature.prefix == self.prefix and self.previous in ("", signature.previous)


def would_sign(rules: CacheRules, thinking: bool) -> bool:
    return rules.signs_reasoning == "always" or (rules.signs_reasoning == "when_asked" and thinking)


def sign(body: Json, thought: str, serial: int) -> str:
    """Return the signature of a thinking block that opens the reply to `body`."""
    context = _Context(body)
    for _, role, block in _blocks(body):
        context.read(role, block)
    return ".".join(_Signature(_ISSUER, str(serial), _fingerprint(thought), context.prefix, context.previous))


def thinking_faults(body: Json, headers: Mapping[str, str], rules: CacheRules) -> Iterator[Fault]:
    thinking = body.get("thinking") or {}
    has_beta = BINDING_BETA in headers.get("anthropic-beta", "")
    if "block_binding" in thinking and (not has_beta or thinking.get("type") in ("disabled", "between_tools")):
        yield Fault("thinking.block_binding", f"needs thinking and the beta {BINDING_BETA}")
    for path, _, block in _blocks(body):
        signature = _issued(block)
        if signature and signature.thought != _fingerprint(block["thinking"]):
            yield Fault(path, "Invalid `signature` in `thinking` block: the block was modified")
    if not _drops_blocks(body):
        for path, _ in _unbound(body, rules):
            yield Fault(path, "Invalid `signature` in `thinking` block. The block is bound to a different conversation")


def drop_unbound(body: Json, rules: CacheRules) -> list[str]:
    """Remove from `body` the blocks that `drop_block` would, and return their paths."""
    unbound = list(_unbound(body, rules)) if _drops_blocks(body) else []
    gone = {id(block) for _, block in unbound}
    for message in body["messages"] if unbound else ():
        message["content"] = [block for block in parts_of(message["content"]) if id(block) not in gone]
    return [path for path, _ in unbound]


def _drops_blocks(body: Json) -> bool:
    binding = (body.get("thinking") or {}).get("block_binding") or {}
    return bool(binding.get("prefix_mismatch_behavior") == "drop_block")


def _unbound(body: Json, rules: CacheRules) -> Iterator[tuple[str, Json]]:
    """Yield the first thinking block whose context has changed, and all later ones."""
    if not rules.binds_reasoning:
        return
    context, broken = _Context(body), False
    for path, role, block in _blocks(body):
        signature = _issued(block)
        broken = broken or (signature is not None and not context.matches(signature))
        if broken and block["type"] in _THINKING:
            yield path, block
        context.read(role, block)


def _blocks(body: Json) -> Iterator[tuple[str, str, Json]]:
    for index, message in enumerate(body["messages"]):
        for position, block in enumerate(parts_of(message["content"])):
            yield f"messages.{index}.content.{position}", message["role"], block


def _issued(block: Json) -> _Signature | None:
    """Return the block's signature if a simulator issued it. Real ones cannot be checked, so they pass."""
    fields = str(block.get("signature")).split(".") if block["type"] == "thinking" else []
    return _Signature(*fields) if len(fields) == len(_Signature._fields) and fields[0] == _ISSUER else None


def _plain(block: Json) -> Json:
    plain = {key: value for key, value in block.items() if key != "cache_control" and value is not None}
    if block.get("type") == "tool_result":
        plain["content"] = [_plain(part) for part in parts_of(block.get("content"))]
    return plain


def _fingerprint(text: str) -> str:
    return blake2b(json.dumps(text).encode(), digest_size=8).hexdigest()
