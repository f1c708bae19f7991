"""The rules for `cache_control`, in the Messages format and in the Chat format of gateways."""

from collections.abc import Iterator, Sequence

from rehit.prompt import Json
from rehit.simulator.checks.fault import Fault, Placed

MAX_MARKERS = 4
_UNMARKABLE = {"thinking", "redacted_thinking", "fallback", "mcp_tool_listing"}


def marker_faults(blocks: Sequence[Placed], automatic: Json) -> Iterator[Fault]:
    """Check the markers of `blocks`, which are in cache order, and the top-level marker."""
    markers = []
    for path, block in blocks:
        if block.get("cache_control") is not None:
            markers.append((f"{path}.cache_control", block["cache_control"]))
            if not _markable(block):
                yield Fault(path, "cache_control cannot be set on empty text, thinking or a deferred tool")
    if automatic is not None:
        markers.append(("cache_control", automatic))
        last: Json = next((block for _, block in reversed(blocks) if _markable(block)), {})
        if last.get("cache_control") is not None and _ttl(last["cache_control"]) != _ttl(automatic):
            yield Fault("cache_control", "the last block already has a cache_control with a different ttl")
    if len(markers) > MAX_MARKERS:
        yield Fault(markers[MAX_MARKERS][0], f"A maximum of {MAX_MARKERS} blocks with cache_control may be provided")
    yield from _lifetime_faults(markers)


def _lifetime_faults(markers: Sequence[Placed]) -> Iterator[Fault]:
    seen_short = False
    for path, marker in markers:
        if marker.get("type") != "ephemeral" or _ttl(marker) not in ("5m", "1h"):
            yield Fault(path, "cache_control takes type 'ephemeral' and a ttl of '5m' or '1h'")
        if seen_short and _ttl(marker) == "1h":
            yield Fault(path, "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block")
        seen_short = seen_short or _ttl(marker) == "5m"


def _ttl(marker: Json) -> Json:
    return marker.get("ttl") or "5m"


def _markable(block: Json) -> bool:
    empty = block.get("type") == "text" and not block["text"]
    return not (empty or block.get("type") in _UNMARKABLE or block.get("defer_loading"))
