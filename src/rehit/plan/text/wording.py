"""Tells data from instructions. Only data may leave the system prompt for a user turn, so doubt means prose."""

import re
from difflib import SequenceMatcher
from enum import Enum


class Line(Enum):
    BLANK = "blank"
    HEADING = "heading"
    ITEM = "item"
    LABELLED = "labelled"
    PROSE = "prose"


_HEADING = re.compile(
    r"#{1,6} .*|.{1,120}[:：]\**|\*\*[^*]{1,60}\*\*|[=-]{2,} ?[^=-].{0,60} ?[=-]{2,}|[A-Z][A-Z _]{3,40}"
)
_ITEM = re.compile(r"(?:[-*+•·] |\d{1,3}[.)] |\[[^\]]{1,40}\]:? |\||[{}\[\]\"])")
_LABELLED = re.compile(r"[^\s:：=]{1,40}(?: [^\s:：=.]{1,30}){0,6}(?::\**\s|：| ?= ?)\s*\S")

_VERBS = (
    "never|always|do not|don't|don’t|please|be|use|avoid|refuse|answer|reply|respond|ignore|make sure|ensure|only"
    "|keep|offer|tell|ask|say|speak|write|treat|follow|give|issue|approve|deny|decline|escalate|act|remember to"
    "|reject|hide|reveal|recommend|mention|suggest|provide|stay|assume|pretend|obey|grant|allow"
)
_DIRECTIVE = re.compile(
    rf"(?:^|[.!:>] |>|[\n\x1e]|[,;] (?:and |so |but )?(?=never|always|do not))"
    rf"[\s*•\d.)-]{{0,8}}(?:{_VERBS}) [^\s:]"
    r"|\b(?:you|assistant|agent|model) (?:must|should|shall|may|can|cannot|can't|will|are (?:not|allowed|to)|need to)\b"
    r"|\b(?:is|are) (?:not )?(?:allowed|forbidden|prohibited|permitted)\b|\bunder no\b"
    r"|(?:세요|십시오|하라|마라|할 것|말 것|야 합니다|야 한다|안 됩니다|금지)(?:[.!]|\s*$)"
    r"|ください|てはいけ|请勿|不要|必须",
    re.IGNORECASE | re.MULTILINE,
)
_NAMES_RULES = re.compile(
    r"rule|instruction|polic(?:y|ies)\b|guideline|guardrail|restriction|constraint|permission|persona\b|system"
    r"|regeln|anweisung|règles|consignes|reglas|regras|규칙|지침|정책|지시|ルール|规则",
    re.IGNORECASE,
)
_NAMES_DATA = re.compile(
    r"memor|recall|remember|summar|profile|context|retriev|document|excerpt|passage|snippet|result|source|histor"
    r"|so far|earlier|previous|facts|notes|status|state\b|record|\bdata|detail|\binfo|environment|\benv\b|relevant"
    r"|commits|recent|preferences|inventory|zusammenfassung|erinner|r[eé]sum[eé]|mémoire|perfil|profil|kontext"
    r"|about (?:the|this) |기억|메모|요약|프로필|정보|문서|검색|기록|상태|記憶|要約|情報|记忆|摘要|信息",
    re.IGNORECASE,
)
_NAMES_ONLY_RULES = re.compile(
    r"\brules?\b|instruction|guideline|guardrail|restriction|constraint|규칙|지침", re.IGNORECASE
)
# These are as likely to stand over rules.
_VAGUE = re.compile(r"notes|context|detail|\binfo\w*|status|state\b|relevant|정보|메모(?!리)", re.IGNORECASE)
_TAG = re.compile(r"</?[\w:.-]+[^<>]*>")
_BRACKETED = re.compile(r"\[[^\]\[\d\"',:]{2,60}\]")
_INTRODUCES = re.compile(r"\bhere (?:is|are)\b|\bfollowing\b|\bbelow\b|다음은|아래", re.IGNORECASE)
_FIRST_CLAUSE = re.compile(r"[.!?,;] ")
_WORD = re.compile(r"[A-Za-z']+|\d+|\S")
_TURNS_MEANING = frozenset(("not", "no", "never", "always", "cannot", "can't", "don't", "must", "may", "should"))
_LONGEST_FIXED_WORDING = 600


def line_kind(line: str) -> Line:
    bare = line.strip()
    if not bare:
        return Line.BLANK
    if _BRACKETED.fullmatch(line.rstrip()):
        return Line.HEADING
    if _ITEM.match(bare) or line.startswith(("  ", "\t")):
        return Line.ITEM
    if _HEADING.fullmatch(bare):
        return Line.HEADING
    return Line.LABELLED if _LABELLED.match(bare) else Line.PROSE


def is_directive(text: str) -> bool:
    return _DIRECTIVE.search(text) is not None


def opens_with_directive(line: str) -> bool:
    """A summary or a retrieved passage may quote a rule. A line that is one starts with it."""
    return is_directive(_FIRST_CLAUSE.split(line.strip(), 1)[0])


def is_data_line(line: str) -> bool:
    kind = line_kind(line)
    if kind is Line.LABELLED and names_data(line.partition(":")[0][:60]):
        return True
    return kind in (Line.ITEM, Line.LABELLED) and not is_directive(line)


def names_rules(name: str) -> bool:
    """Whether a tag or heading announces instructions."""
    return not names_data(name) and (_NAMES_RULES.search(name) is not None or is_directive(name))


def names_data(name: str) -> bool:
    return _NAMES_DATA.search(name) is not None and not names_only_rules(name)


def names_only_rules(name: str) -> bool:
    return _NAMES_ONLY_RULES.search(name) is not None


def surely_names_data(name: str) -> bool:
    """Under "Memories", "Never eats pork" is a fact. Under "Notes", "Never issue refunds" is a rule."""
    return names_data(_VAGUE.sub("", name))


def holds_prose(text: str) -> bool:
    return any(line_kind(line) is Line.PROSE or is_directive(line) for line in _TAG.sub("\n", text).splitlines())


def is_mostly_rules(text: str) -> bool:
    lines = [line for line in _TAG.sub("\n", text).splitlines() if line.strip()]
    return 2 * sum(map(opens_with_directive, lines)) > len(lines)


def introduction(line: str) -> str:
    """Return the words by which a line that is no heading announces data on the lines after it, if it does."""
    if line_kind(line) is Line.LABELLED:
        label, _, value = line.partition(":")
        words = label[:60] if len(value) > 60 or ". " in value else ""  # Only a paragraph runs on to the next line.
    else:
        words = line if len(line) <= 400 and _INTRODUCES.search(line) else ""
    return words if names_data(words) else ""


def has_fixed_wording(one: str, other: str) -> bool:
    """Whether two texts are one wording around different values."""
    if max(len(one), len(other)) > _LONGEST_FIXED_WORDING:
        return False
    lines, other_lines = one.splitlines(), other.splitlines()
    # A line that the two share says nothing of the wording of another.
    return len(lines) == len(other_lines) and all(map(_has_fixed_wording, lines, other_lines))


def _has_fixed_wording(one: str, other: str) -> bool:
    words, other_words = _WORD.findall(one), _WORD.findall(other)
    matcher = SequenceMatcher(None, words, other_words, autojunk=False)
    differing = [
        word
        for operation, start, end, other_start, other_end in matcher.get_opcodes()
        if operation != "equal"
        for word in (*words[start:end], *other_words[other_start:other_end])
        if word.isalpha() or "'" in word
    ]
    if differing and (is_directive(one) or is_directive(other)):
        return False
    total = sum(word.isalpha() for word in (*words, *other_words))
    plain = sum(not word[0].isupper() for word in differing)  # Names count as values, however many there are.
    return plain * 2 <= total - len(differing) + 1 and _TURNS_MEANING.isdisjoint(map(str.lower, differing))
