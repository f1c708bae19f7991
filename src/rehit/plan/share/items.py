"""Finds whole machine items: labelled lines, environment blocks, git state, file trees and memory sections."""

import re
from collections.abc import Iterator

from rehit.plan.text.spans import Span

_FLAGS = re.IGNORECASE | re.MULTILINE
_ROOT = r"(?:file://|/(?=[^\s/])|~[/\\]|[a-z]:[\\/]|\\\\)"
_OS = r"(?:linux|darwin|mac ?os(?: x)?|win32|win64|windows(?:_nt)?|(?:free|open|net)bsd|ubuntu|debian|fedora|wsl2?)"
_SHELL = r"(?:(?:[a-z]:)?[\\/][\w\\/.-]*[\\/])?(?:(?:ba|z|da|k|c|tc|pw)?sh|fish|nu|powershell|cmd|unknown)(?:\.exe)?"
_BULLET = r"^[ \t]*(?:[-*] +)?\**"
_IS = r"\**(?: is:?|:)\**[ \t]+"
_WHOSE = r"(?:(?:the|my|your|user's|project's|current|primary|default|additional) ){0,3}"
_WORKSPACE = r"(?:working director(?:y|ies)|cwd|pwd|(?:workspace|project|repository) (?:root|director(?:y|ies)|path))"
_MEMORY_PLACE = r"(?:[\w-]+[ -])?memory(?:[ _-](?:file|dir(?:ectory)?))?(?:[ _](?:path|location))?"
_PLACE = rf"{_WHOSE}(?:{_WORKSPACE}|(?:home|temp(?:orary)?|scratch(?:pad)?) dir(?:ectory)?|{_MEMORY_PLACE})(?: folder)?"
_NOW = r"(?:today(?:'s date)?|current (?:date and time|date|time))"
_REST = r"[^\r\n]{0,200}"
_DATE = rf"(?:the )?{_NOW}{_IS}(?=[^\r\n]*\d)(?:(?!\. )[^\r\n]){{1,120}}"
_NEXT = r"\r?\n"


def _lines(*forms: str) -> re.Pattern[str]:
    return re.compile(rf"{_BULLET}(?:{'|'.join(forms)})(?=\r?$)", _FLAGS)


_MACHINE_LINES = _lines(
    rf"{_PLACE}{_IS}[`\"]?{_ROOT}[^\r\n]*",
    rf"{_PLACE}\**:\**(?:{_NEXT}[ \t]*(?:[-*] +)?{_ROOT}[^\r\n]*)+",
    rf"{_WHOSE}(?:platform|os(?: version)?|operating system){_IS}{_OS}\b(?:[ ,]+[^\s,]+){{0,5}}",
    rf"{_WHOSE}shell{_IS}{_SHELL}(?: [\d.]+)?(?: \({_REST}\))?",
    rf"(?:host ?name|user ?name|(?:current |git ){{1,2}}branch|(?:git |head )commit){_IS}\S+",
    rf"(?:git user|main branch \([^)\r\n]*\)){_IS}{_REST}",
    rf"git (?:status|state)\**:\**[ \t]+{_REST}",
    r"\(see (?:request_)?context \[\d+\]\)",  # In place of a line that rides the newest turn.
    r"is (?:directory |this )?a git repo(?:sitory)?: \w+",
    rf"(?:git ?)?status:(?:{_NEXT}(?-i:[ MADRCUT?!]{{1,2}} +\S|\(clean\)|\.\.\. \()[^\r\n]*)+",
    rf"recent commits:(?:{_NEXT}[0-9a-f]{{7,40}} [^\r\n]*)*",
    rf"{_ROOT}[^\r\n]*(?:{_NEXT}[│├└][^\r\n]*)+",
)
_DATE_LINES = _lines(
    rf"{_DATE}(?:\. {_DATE})?",
    rf"time ?zone{_IS}\S+",
)
# Labels that say too little alone: "User:" also opens a line of an example dialogue.
_COMPANIONS = _lines(
    r"(?:user(?: ?name)?|login|home|host|machine|arch(?:itecture)?|kernel|terminal|editor|locale|branch|commit|head"
    r"|date|time|now|timestamp|date ?(?:and )?time|session(?:[ _]id)?|(?:python|node(?:\.js)?)(?: version)?)"
    r"\**:\**[ \t]+\S+(?: \S+){0,5}"
)
_BLOCK = re.compile(
    r"<(env|environment(?:[_-](?:context|details|info))?|(?:system|machine|user)[_-]info(?:rmation)?|git[_-]?status)>"
    r"(?:(?!<\1>).){0,20000}?</\1>",
    re.IGNORECASE | re.DOTALL,
)
_DIRECTORY_TAG = re.compile(rf"<(cwd|working[_-]directory|workspace[_-]root)>\s*({_ROOT}[^<\r\n]*?)\s*</\1>", _FLAGS)
_DIRECTORY_LINE = re.compile(
    rf"{_BULLET}{_WHOSE}{_WORKSPACE}(?: folder)?(?:{_IS}|\**:\**\s+(?:[-*] +)?)[`\"]?({_ROOT}[^`\"\r\n]*)", _FLAGS
)
_MEMORY = re.compile(r"^(#{1,6}) +(?:[\w-]+ ){0,2}memor(?:y|ies)\b.*(?:\n+(?!\n|(?!\1#)#{1,6} |</).+)*", _FLAGS)
_MEMORIES = re.compile(r"#+ +(?:(?:[\w-]+ )?(?:saved|added|user|personal) )?memories\s*$", _FLAGS)
_NAMED = re.compile(
    rf"\b(?:(?:os|platform|operating system): (?P<os>{_OS})|shell: (?P<shell>{_SHELL}))(?![\w-])", re.IGNORECASE
)


def find_items(text: str, *, with_directory_tags: bool) -> list[Span]:
    found = [match.span() for match in _MACHINE_LINES.finditer(text)]
    found += _companions(text, found)
    found += [match.span() for match in _BLOCK.finditer(text) if _describes_machine(match)]
    return found + [match.span() for match in _DIRECTORY_TAG.finditer(text) if with_directory_tags]


def find_dates(text: str) -> list[Span]:
    """A date differs between time zones, but alone it is no sign of a machine."""
    return [match.span() for match in _DATE_LINES.finditer(text)]


def find_memory(text: str) -> Iterator[tuple[Span, bool]]:
    """Yield each memory section, and whether it lists the memories themselves."""
    return ((match.span(), bool(_MEMORIES.match(match[0]))) for match in _MEMORY.finditer(text))


def find_names(text: str) -> Iterator[tuple[Span, str]]:
    """Yield each labelled name of an OS or a shell, with its role."""
    return ((match.span(match.lastgroup), match.lastgroup) for match in _NAMED.finditer(text) if match.lastgroup)


def find_workspaces(text: str) -> list[str]:
    found = [match[2] for match in _DIRECTORY_TAG.finditer(text)] + _DIRECTORY_LINE.findall(text)
    return [path.rstrip(" ./\\") for path in found]


def _companions(text: str, lines: list[Span]) -> list[Span]:
    """Return those in an unbroken run of lines with a machine line."""
    if not lines:
        return []
    weak = {match.span() for match in _COMPANIONS.finditer(text)}
    runs: list[list[Span]] = []
    for span in sorted({*lines, *weak, *find_dates(text)}):
        if not runs or text[runs[-1][-1][1] : span[0]] not in ("", "\n", "\r\n"):
            runs.append([])
        runs[-1].append(span)
    strong = set(lines)
    return [span for run in runs if not strong.isdisjoint(run) for span in run if span in weak]


def _describes_machine(block: re.Match[str]) -> bool:
    inside = block[0][len(block[1]) + 2 : -len(block[1]) - 3]
    return block[1].lower().startswith("git") or bool(_MACHINE_LINES.search(inside) or _DIRECTORY_TAG.search(inside))
