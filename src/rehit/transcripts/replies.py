"""The billed replies in one transcript of Claude Code or Pi."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct

from rehit.prompt import Json, Usage
from rehit.transcripts.lines import Line, Message
from rehit.wire.usage import field, usage_of


class Reply(Struct, frozen=True, gc=False):
    client: str
    identity: str
    """The same in every file that a resumed or forked session copies it to."""
    thread: str
    """Replies of one thread extend one prompt. Empty for a request that stands alone."""
    time: float | None
    provider: str
    model: str
    usage: Usage
    stated_cost: float | None = None
    """By the client's own price list."""


def replies_in(lines: Iterable[Line]) -> list[Reply]:
    replies: dict[str, Reply] = {}
    compactions: Counter[str] = Counter()
    reply = None
    for line in lines:
        agent = line.agent_id or ("sidechain" if line.is_sidechain else "")
        compactions[agent] += line.type == "compaction" or line.subtype == "compact_boundary"
        thread = f"{agent} {compactions[agent]}"
        found = _claude_reply(line, thread) if line.type == "assistant" else _pi_reply(line, thread, reply)
        # Notices and failures are written as replies with no tokens.
        if found and found.usage.input_tokens:
            reply = found
            # Claude Code writes a line for each block of a reply, and only the last may have the whole output.
            known = replies.get(reply.identity)
            if known is None or reply.usage.output_tokens > known.usage.output_tokens:
                replies[reply.identity] = reply
    return sorted(replies.values(), key=lambda each: each.time or 0)


def _claude_reply(line: Line, thread: str) -> Reply | None:
    message = line.message
    if not isinstance(message, Message) or not (usage := usage_of("anthropic", message.usage)):
        return None
    identity = message.id or str(line.timestamp)
    return Reply("Claude Code", identity, thread, _seconds(line.timestamp), "anthropic", message.model or "", usage)


def _pi_reply(line: Line, thread: str, last: Reply | None) -> Reply | None:
    """Besides messages, Pi bills summaries, which name no model, and its own cache warming."""
    source = line.message if isinstance(line.message, Message) else line
    if not (usage := _pi_usage(source.usage)):
        return None
    provider = str(source.provider or (last.provider if last else ""))
    model = str(source.model or (last.model if last else ""))
    is_in_thread = bool(source.model) and (source is not line or line.kind == "cache_warm")
    cost = field(source.usage, "cost", "total")
    stated = cost if type(cost) in (int, float) and 0 < cost < 1e9 else None
    time = _seconds(source.timestamp) or _seconds(line.timestamp)
    return Reply("Pi", f"{line.id} {time}", thread if is_in_thread else "", time, provider, model, usage, stated)


def _pi_usage(counts: Json) -> Usage | None:
    """Pi counts every provider's tokens as Anthropic does, under other names."""
    if not isinstance(counts, dict):
        return None
    renamed = {
        "input_tokens": counts.get("input"),
        "output_tokens": counts.get("output"),
        "cache_read_input_tokens": counts.get("cacheRead"),
        "cache_creation_input_tokens": counts.get("cacheWrite"),
        "cache_creation": {"ephemeral_1h_input_tokens": counts.get("cacheWrite1h")},
    }
    return usage_of("anthropic", renamed)


def _seconds(stamp: Json) -> float | None:
    """Takes milliseconds or ISO 8601."""
    try:
        if type(stamp) in (int, float):
            return datetime.fromtimestamp(stamp / 1000, UTC).timestamp()
        moment = datetime.fromisoformat(stamp)
    except (TypeError, ValueError, OverflowError, OSError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
