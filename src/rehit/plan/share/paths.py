"""Finds the paths that differ between machines, on Linux, macOS and Windows.

Teammates must agree on which places hold one, whatever each has there. So the words around a path count for more than
the path itself, and nothing depends on how one path relates to another.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_LONGEST = 1024
_NEAR = 60

_START = re.compile(r"(?<![\w/\\.~$%@+*<})\]-])(?:(?:file://)?/(?=[\w.])|[A-Za-z]:[\\/]|\\\\(?=[\w?]))")
_MANGLED = re.compile(r"(?<![\w/\\-])(?:--?(?:home|Users)|[A-Z]--Users)-\w+-[\w-]+")
_WORD = re.compile(r"[^\s`\"<>|]*")
_SPACED = re.compile(r"(?! (?:and|or|to|in|is|for|with|see|at|from|then)\b)(?: [^\s/\\`\"<>,;:]+){1,4}(?=[/\\])")
_OPTION = re.compile(r" --?[a-z]")
_CLOSERS = {"`": "`", '"': '"', "'": "'", ">": "<"}
_BETWEEN_LISTED = re.compile(r"[`\"']?(?:,|;|,? and) [`\"']?")

# What stands ahead of a path, on its line.
_FILE_HEADER = re.compile(
    r"(?:\b(?:contents of|(?:instructions|context|rules|memory) (?:from|for):?) [`\"]?|^#{1,6} "
    r"|<[\w-]+ [^<>]*\b(?:path|location|file|dir|source)=\"|<(?:location|path|root|cwd|[\w-]*dir(?:ectory)?)>\s*)\Z",
    re.IGNORECASE | re.MULTILINE,
)
_LABEL = re.compile(
    r"(?:\b(?:docs|documentation|examples|director(?:y|ies)|dir|folder|location|roots?|home|workspace|cwd)"
    r"\**(?::\**| is:?| are:?)|` =) [`\"]?\Z",
    re.IGNORECASE,
)
_SAYS_WHERE = re.compile(
    r"(?:\b(?:working|operating|running|located|checked out|cloned|mounted) (?:in|at|from)(?: the directory)?"
    r"|\b(?:repo(?:sitory)?|project|checkout|workspace) (?:is|lives) (?:in|at)"
    r"|\b(?:working directory|(?:project|repo(?:sitory)?|workspace) root|cwd)\**(?::\**| is:?)) [`\"']?\Z",
    re.IGNORECASE,
)
_EXAMPLE_WORDS = re.compile(r"\be\.g\.|\bexample\b|\bsuch as\b|\bfor instance\b|\blike\b", re.IGNORECASE)
_PLACE_WORDS = re.compile(r"\b(?:temp|temporary|scratch|scratchpad|memory|writable|installed)\b", re.IGNORECASE)

# What a path looks like, once it has forward slashes and no drive.
_DRIVE = re.compile(r"^(?:file://)?(?:/?[A-Za-z]:|//\?/[A-Za-z]:)?")
_INSTALLED = re.compile(r"/(?:node_modules|(?:site|dist)-packages)/")
_EVERYONES = re.compile(
    r"/(?:usr/(?!src/|home/|local/(?:lib|share)/)|(?:s?bin|etc|dev|proc|sys|lib|lib64|var/log|api|v\d|Windows)(?:/|$))"
)
_MADE_UP = re.compile(r"^/(?:path|foo|absolute|abs|some|your|my|example)(?:/|$)|/path/to\b|/\.\.\.|[*{]")
_HOME = re.compile(
    r"(?:/mnt/[a-z]|/[a-z]|/var)?/(?:home|Users)/(?!(?:user(?:name)?|name|you|me|example|foo|Shared|Public)(?:/|$))."
    r"|/(?:private/)?var/folders/|/(?:Volumes|workspaces|builds|__w)/.|//wsl"
)
_HIDDEN_FOLDER = re.compile(r"/\.\w[^/]*/")
_SAME_FOR_ALL = (
    re.compile(r"/[^/]+/SKILL\.md$"),
    re.compile(r"/(?:node_modules|site-packages)/(?!.*/node_modules/).*$"),
    re.compile(r"/[^/]+\.(?:mdc?|txt|json|toml|ya?ml)$"),
)


class MachinePath(NamedTuple):
    start: int
    cut: int
    """From here on it is the same on every machine, such as a file's name."""
    end: int


def find_paths(text: str, workspaces: Sequence[str], *, headers_only: bool) -> list[MachinePath]:
    """A list of paths counts as one, because its order and length differ too."""
    found = []
    for listed in _lists(text, workspaces):
        if any(_is_machines(text, start, end, workspaces, headers_only) for start, end in listed):
            found.append(_single(text, *listed[0]) if len(listed) == 1 else _whole(text, listed[0][0], listed[-1][1]))
    if not headers_only:
        found += [MachinePath(match.start(), match.end(), match.end()) for match in _MANGLED.finditer(text)]
    return sorted(found)


def _single(text: str, start: int, end: int) -> MachinePath:
    path = text[start:end].replace("\\", "/")
    tail = next((match for pattern in _SAME_FOR_ALL if (match := pattern.search(path, 1))), None)
    return MachinePath(start, start + tail.start() if tail else end, end)


def _whole(text: str, start: int, end: int) -> MachinePath:
    quoted = start > 0 and text[start - 1] in "`\"'" and text[start - 1] == text[end : end + 1]
    return MachinePath(start - quoted, end + quoted, end + quoted)


def _lists(text: str, workspaces: Sequence[str]) -> Iterator[list[tuple[int, int]]]:
    listed: list[tuple[int, int]] = []
    position = 0
    while match := _START.search(text, position):
        start = match.start()
        if listed and not _BETWEEN_LISTED.fullmatch(text, position, start):
            yield listed
            listed = []
        position = max(_end_of(text, start, workspaces), match.end())
        listed.append((start, position))
    if listed:
        yield listed


def _end_of(text: str, start: int, workspaces: Sequence[str]) -> int:
    line = text[start : start + _LONGEST].splitlines()[0]
    closer = _CLOSERS.get(text[start - 1 : start])
    if closer and closer in line:
        return start + len(_OPTION.split(line.partition(closer)[0])[0].rstrip())
    ahead = _ahead(text, start)
    is_announced = _is_header(text, start) or bool(_LABEL.search(ahead) or _SAYS_WHERE.search(ahead))
    end = _word_end(line, max((len(each) for each in workspaces if line.startswith(each)), default=0))
    while line[end - 1] not in ".,;:" and (more := _SPACED.match(line, end)):
        is_known = any(each.startswith(line[: more.end()]) for each in workspaces)
        if not (is_announced or is_known or not any(word[0].islower() for word in more[0].split())):
            break
        end = _word_end(line, more.end())
    path = line[:end].rstrip(".,;:!?)]'*")
    return start + len(path) + (line[len(path) : len(path) + 1] == ")" and path.count("(") > path.count(")"))


def _word_end(line: str, position: int) -> int:
    word = _WORD.match(line, position)
    return word.end() if word else position


def _is_machines(text: str, start: int, end: int, workspaces: Sequence[str], headers_only: bool) -> bool:
    path, ahead = _DRIVE.sub("", text[start:end].replace("\\", "/")), _ahead(text, start)
    is_installed = bool(_INSTALLED.search(path))
    if _MADE_UP.search(path) or (_EVERYONES.match(path) and not is_installed):
        return False
    if _is_header(text, start):
        return not ahead.startswith("#") or "instructions" in ahead.lower() or path.endswith(".md")
    if not headers_only and _SAYS_WHERE.search(ahead):
        return True
    if headers_only or "/" not in path.strip("/"):  # A lone word is likelier to be a slash command.
        return False
    if is_installed or _LABEL.search(ahead):
        return True
    if _EXAMPLE_WORDS.search(ahead):
        return False
    is_in_workspace = any(text.startswith(each, start) for each in workspaces)
    around = ahead + " " + text[end : end + _NEAR].partition("\n")[0]
    return is_in_workspace or bool(_HOME.match(path) or _HIDDEN_FOLDER.search(path) or _PLACE_WORDS.search(around))


def _is_header(text: str, start: int) -> bool:
    return _FILE_HEADER.search(text, max(start - 2 * _NEAR, 0), start) is not None


def _ahead(text: str, start: int) -> str:
    return text[max(start - _NEAR, 0) : start].rpartition("\n")[2]
