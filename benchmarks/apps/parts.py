"""What the apps are built from: manuals, tools and the values that vary."""

import json
import uuid
from datetime import timedelta, timezone
from random import Random

from benchmarks.apps.app import Moment, Value
from benchmarks.apps.language import ENGLISH, KOREAN, Language
from rehit.demo.sample import Tool

Topics = tuple[str, ...]

_KST = timezone(timedelta(hours=9))
_PACIFIC = timezone(timedelta(hours=-8), "PST")


def topics(text: str) -> Topics:
    return tuple(text.split(", "))


def manual(subjects: Topics, sentences: int) -> str:
    random = Random(repr(subjects))
    return f"## How to behave\n{ENGLISH.rules(random)}\n## Handbook\n\n{ENGLISH.handbook(random, subjects, sentences)}"


def korean_manual(subjects: Topics, sentences: int) -> str:
    random = Random(repr(subjects))
    return f"## 응대 원칙\n{KOREAN.rules(random)}\n## 업무 안내서\n\n{KOREAN.handbook(random, subjects, sentences)}"


def toolbox(subjects: Topics, count: int) -> tuple[Tool, ...]:
    random = Random(repr(subjects))
    return tuple(_tool(random, subject) for subject in subjects[:count])


def _tool(random: Random, subject: str) -> Tool:
    verb = random.choice(("search", "list", "review", "update"))
    properties = {
        "query": {"type": "string", "description": f"Words that identify the {subject} in question."},
        "office": {"type": "string", "enum": random.sample(ENGLISH.words["place"], 5)},
        "status": {"type": "string", "enum": ["open", "waiting", "approved", "closed"]},
        "limit": {"type": "integer", "description": "The most records to return."},
    }
    return Tool(
        f"{verb}_{subject.replace(' ', '_')}",
        f"{verb.capitalize()} records of {subject}. {ENGLISH.fact(random, subject)}",
        {"type": "object", "properties": properties, "required": ["query"]},
    )


ISO_CLOCK = Value(lambda m: f"Current time: {m.now.isoformat(timespec='milliseconds').replace('+00:00', 'Z')}\n")
WORDY_CLOCK = Value(lambda m: f"It is now {m.now.astimezone(_PACIFIC):%A, %B %d, %Y at %I:%M:%S %p %Z}.\n")
INLINE_CLOCK = Value(lambda m: f", where the time is {m.now:%H:%M on %a %d %b %Y}")


def _korean_clock(moment: Moment) -> str:
    now = moment.now.astimezone(_KST)
    day = f"{now.year}년 {now.month}월 {now.day}일 ({'월화수목금토일'[now.weekday()]})"
    return f"현재 시각: {day} {'오전' if now.hour < 12 else '오후'} {now.hour % 12 or 12}시 {now.minute}분\n"


KOREAN_CLOCK = Value(_korean_clock)


def profile(subjects: Topics) -> Value:
    def text(moment: Moment) -> str:
        random, words = moment.per_user, ENGLISH.words
        return (
            f"## Customer\nAccount: {random.choice(words['code'])}-{random.randrange(10**5, 10**6)}\n"
            f"City: {random.choice(words['place'])}\nSegment: {random.choice(words['group'])}\n"
            f"Customer since: {random.randint(2012, 2026)}\nPreferred contact: {random.choice(words['channel'])}\n"
            f"Interests: {', '.join(random.sample(subjects, 3))}\n\n"
        )

    return Value(text, lasts=True)


def _korean_profile(moment: Moment) -> str:
    random, words = moment.per_user, KOREAN.words
    return (
        f"[고객 정보]\n회원 번호: {random.randrange(10**7, 10**8)}\n지역: {random.choice(words['place'])}\n"
        f"등급: {random.choice(words['group'])}\n적립금: {random.randrange(0, 90000, 10):,}원\n\n"
    )


KOREAN_PROFILE = Value(_korean_profile, lasts=True)


def memories(subjects: Topics, language: Language = ENGLISH, absent: float = 0.25) -> Value:
    def text(moment: Moment) -> str:
        user, turn = moment.per_user, moment.per_turn
        known = [language.memory(user, subjects) for _ in range(20)]
        found = "".join(f"- {memory}\n" for memory in turn.sample(known, turn.randint(2, 5)))
        return "" if turn.random() < absent else f"<memories>\n{found}</memories>\n\n"

    return Value(text)


def passages(subjects: Topics) -> Value:
    def page(moment: Moment, number: int) -> str:
        body = ENGLISH.paragraph(moment.random("page", number), subjects[number % len(subjects)], 6)
        return f'<document source="kb/{number:04}.md">\n{body}\n</document>\n'

    def text(moment: Moment) -> str:
        found = "".join(page(moment, number) for number in moment.per_turn.sample(range(120), 3))
        return f"<search_results>\n{found}</search_results>\n\n"

    return Value(text)


def summary(subjects: Topics) -> Value:
    """Rewritten every third turn, under a heading and with no closing tag."""

    def text(moment: Moment) -> str:
        random = moment.random("summary", moment.session, moment.turn // 3)
        told = " ".join(ENGLISH.memory(random, subjects) for _ in range(4 + moment.turn // 3))
        return f"## Summary of the case so far\n{told}\n\n"

    return Value(text)


def _metadata(moment: Moment) -> str:
    fields = {
        "chat_id": str(uuid.UUID(int=moment.per_session.getrandbits(128), version=4)),
        "message_id": moment.per_turn.randrange(10**6, 10**7),
        "channel": "web",
        "stored_messages": 2 * moment.turn,
        "credits_left": 500 - 7 * moment.turn - moment.user,
    }
    return f"Message metadata:\n```json\n{json.dumps(fields, indent=2)}\n```\n\n"


METADATA = Value(_metadata)
SANDBOX = Value(lambda m: f"Working directory: /srv/runs/{m.per_session.getrandbits(48):012x}/scratch\n\n", lasts=True)


def screen_note(moment: Moment) -> str:
    random = moment.per_turn
    page = f"/account/cases/{random.randrange(1000, 9999)}"
    return f"[Viewing {page}; {random.randint(0, 9)} unsaved fields; sent {moment.now:%Y-%m-%d %H:%M:%S}]\n\n"


def ticket(subjects: Topics, moment: Moment) -> str:
    random = moment.per_turn
    body = " ".join(ENGLISH.question(random, subjects) for _ in range(random.randint(3, 8)))
    return f"Ticket {random.randrange(10**5, 10**6)}\nFrom: {random.choice(ENGLISH.words['place'])}\nText: {body}"


def changing_rules(moment: Moment) -> str:
    return " ".join(moment.per_turn.sample(ENGLISH.conduct, 3)) + "\n\n"


def unique_document(subjects: Topics, moment: Moment) -> str:
    random = moment.per_call
    return "\n\n".join(ENGLISH.paragraph(random, subject, 10) for subject in random.sample(subjects, len(subjects)))
