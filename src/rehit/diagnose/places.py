"""Points at a place in a request's own format, and shows the text there."""

from collections.abc import Iterator

from rehit.cache import Prefixes
from rehit.diagnose.sent import Diff, common_length
from rehit.plan.text.spans import line_around
from rehit.prompt import Json, Path, Prompt, SystemText
from rehit.wire import FORMATS
from rehit.wire.blocks import without_markers
from rehit.wire.document import Document, decode, encode, raw_bytes

_LEAD, _SHOWN = 60, 160


def seen_system(prefixes: Prefixes) -> tuple[SystemText, ...]:
    """Return the system blocks that reach the cache."""
    system = prefixes.prompt.system
    return system[len(system) - len(prefixes.system) :]


def tool_positions(prefixes: Prefixes) -> range:
    if prefixes.system and prefixes.system[0] == 0:
        return range(len(prefixes.system), prefixes.head)
    return range(prefixes.head - len(prefixes.system))


def tool_paths(prompt: Prompt, document: Document) -> Iterator[Path]:
    """Yield the path of each tool that reaches the cache."""
    wire, tools = FORMATS[prompt.wire], document.field("tools") or []
    inner = wire.tool_lists(document)
    listed = len(tools) if isinstance(tools, list) else 1
    for index, tool in enumerate(prompt.tools):
        path: Path = ("tools", index) if isinstance(tools, list) else ("tools",)
        if index >= listed:
            path = (wire.turns_field, index - listed)
        holder = next((each for each in inner if each[:-1] == path and len(document.at(each)) == len(tool.blocks)), ())
        yield from ((*holder, place) if holder else path for place in range(len(tool.blocks)))


def path_at(prefixes: Prefixes, position: int, body: bytes) -> Path:
    prompt = prefixes.prompt
    position = min(position, len(prefixes.blocks) - 1)
    if position in prefixes.system:
        return seen_system(prefixes)[position - prefixes.system[0]].path
    if position < prefixes.head:
        return list(tool_paths(prompt, Document(body)))[position - tool_positions(prefixes)[0]]
    field = FORMATS[prompt.wire].turns_field
    if len(prompt.turns) == 1 and isinstance(Document(body).field(field), str):
        return (field,)
    return (field, prompt.first_turn + prefixes.turn_at(position), *prefixes.blocks[position].path)


def value_at(document: Document, path: Path) -> Json:
    """Return a decoded copy of what is there, or None."""
    try:
        return without_markers(decode(raw_bytes(document.at(path))))
    except (LookupError, TypeError):
        return None


def text_in(document: Document, path: Path) -> tuple[str, bool]:
    """Return what is there as text, and whether it is the caller's own text and not JSON."""
    value = value_at(document, path)
    if isinstance(value, dict) and isinstance(value.get("text"), str):
        value = value["text"]
    return (value, True) if isinstance(value, str) else ("" if value is None else encode(value).decode(), False)


def line_and_column(text: str, offset: int) -> str:
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return f"line {line}, column {column}"


def diff_at(old: str, old_offset: int, new: str, new_offset: int) -> Diff:
    return Diff(_excerpt(old, old_offset), _excerpt(new, new_offset))


def diff_of(old: str, new: str) -> Diff:
    offset = common_length(old, new)
    return diff_at(old, offset, new, offset)


def _excerpt(text: str, offset: int) -> str:
    start, end = line_around(text, offset)
    low = max(start, offset - _LEAD)
    high = min(end, low + _SHOWN)
    return "…" * (low > start) + text[low:high] + "…" * (high < end)
