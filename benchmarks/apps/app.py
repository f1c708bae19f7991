"""An app, and the seeded traffic that it and its twin send. Both see the same users, words, times and values."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from random import Random

from msgspec.structs import replace

from benchmarks.apps.language import ENGLISH, Language
from rehit.demo.sample import Answer, Caching, Call, Said, Sample, Tool
from rehit.prompt import Json, WireName

START = datetime(2027, 1, 2, 6, 5, tzinfo=UTC).timestamp()

History = tuple[Said | Answer, ...]


@dataclass(frozen=True)
class Moment:
    """All that an app knows when it builds one request."""

    app: str
    now: datetime
    user: int
    session: int
    turn: int
    step: int

    def random(self, *scope: object) -> Random:
        return Random(repr((self.app, *scope)))

    @property
    def per_user(self) -> Random:
        return self.random("user", self.user)

    @property
    def per_session(self) -> Random:
        return self.random("session", self.session)

    @property
    def per_turn(self) -> Random:
        return self.random("turn", self.session, self.turn)

    @property
    def per_call(self) -> Random:
        return self.random("call", self.session, self.turn, self.step)


@dataclass(frozen=True)
class Value:
    """A part of the system prompt that varies."""

    text: Callable[[Moment], str]
    lasts: bool = False
    """It is fixed through a conversation, so the twin sends it once, with the first turn."""


@dataclass(frozen=True, kw_only=True)
class App:
    name: str
    fault: str
    system: tuple[str | Value, ...]
    """Joined as they are into one block."""
    topics: tuple[str, ...]
    language: Language = ENGLISH
    caching: Caching = "usual"
    tools: tuple[Tool, ...] = ()
    shuffles_tools: bool = False
    shuffles_keys: bool = False
    keeps_reasoning: bool = False
    """It sends signed reasoning back, which only an app that never changes earlier text can do."""
    note: Callable[[Moment], str] | None = None
    """Put ahead of the newest user's words, and gone from the next turn."""
    job_rules: str = ""
    """Put in one block with the user's words."""
    question: Callable[[Moment], str] | None = None
    window: int | None = None
    """How many user turns the history keeps."""
    users: int = 10
    sessions: int = 25
    turns: tuple[int, int] = (4, 12)
    steps: tuple[int, int] = (0, 0)
    """Rounds of tool calls in a turn."""
    parallel: tuple[int, int] = (1, 1)
    result_rows: tuple[int, int] = (2, 6)
    arrival: float = 90
    """Mean seconds between new conversations."""
    pause: float = 40
    """Median seconds between an answer and the user's next turn."""
    unmendable_on: tuple[WireName, ...] = ()


def traffic(app: App, *, twin: bool = False, signed: bool = False) -> list[Sample]:
    """With `signed`, answers carry signed reasoning, for the apps that keep it."""
    random = Random(app.name)
    build = _rebuilt if twin else _careless
    samples: list[Sample] = []
    start, signed = START, signed and app.keeps_reasoning
    for session in range(app.sessions):
        start += random.expovariate(1 / app.arrival)
        samples += (build(app, *request) for request in _conversation(app, session, start, signed))
    return sorted(samples, key=lambda sample: sample.time)


def _conversation(app: App, session: int, now: float, signed: bool) -> Iterator[tuple[Moment, History]]:
    random = Random(f"{app.name} {session}")
    exchanges: list[list[Said | Answer]] = []
    for turn in range(random.randint(*app.turns)):
        steps = random.randint(*app.steps)
        for step in range(steps + 1):
            moment = Moment(app.name, datetime.fromtimestamp(now, UTC), session % app.users, session, turn, step)
            if step == 0:
                words = app.question(moment) if app.question else app.language.question(random, app.topics)
                exchanges.append([Said((words,))])
            yield moment, tuple(entry for exchange in exchanges[-(app.window or 0) :] for entry in exchange)
            signature = hashlib.sha512(repr(moment).encode()).hexdigest() if signed else ""
            if step < steps:
                calls = tuple(_call(app, random) for _ in range(random.randint(*app.parallel)))
                exchanges[-1].append(Answer(calls=calls, signature=signature))
            else:
                exchanges[-1].append(Answer(app.language.answer(random, app.topics), signature=signature))
            now += random.uniform(3, 9)
        now += app.pause * random.lognormvariate(0, 0.8)


def _call(app: App, random: Random) -> Call:
    tool = random.choice(app.tools)
    arguments = {
        name: random.choice(schema.get("enum", app.topics)) if schema["type"] == "string" else random.randint(1, 50)
        for name, schema in tool.parameters["properties"].items()
    }
    rows = (app.language.fact(random, random.choice(app.topics)) for _ in range(random.randint(*app.result_rows)))
    return Call(f"call_{random.getrandbits(64):016x}", tool.name, arguments, "\n".join(rows))


def _careless(app: App, moment: Moment, history: History) -> Sample:
    system = "".join(part if isinstance(part, str) else part.text(moment) for part in app.system)
    turns = list(history)
    newest, words = next((i, t.texts[0]) for i, t in reversed(list(enumerate(turns))) if isinstance(t, Said))
    turns[newest] = Said((app.job_rules + (app.note(moment) if app.note else "") + words,))
    if app.shuffles_keys:
        turns = [_with_shuffled_keys(turn, moment.per_turn) for turn in turns]
    return Sample(
        time=moment.now.timestamp(),
        session=f"{app.name}-{moment.session}",
        system=(system,) if system else (),
        turns=tuple(turns),
        tools=_shuffled_tools(app.tools, moment.per_turn) if app.shuffles_tools else app.tools,
        caching=app.caching,
    )


def _rebuilt(app: App, moment: Moment, history: History) -> Sample:
    """A static system prompt; lasting values with the first turn; the rest last, behind every marker."""
    static = "".join(part for part in app.system if isinstance(part, str)) + app.job_rules
    values = [part for part in app.system if isinstance(part, Value)]
    lasting = "".join(value.text(moment) for value in values if value.lasts)
    late = "".join(value.text(moment) for value in values if not value.lasts) + (app.note(moment) if app.note else "")
    first = history[0]
    if lasting and isinstance(first, Said):
        first = Said((_context(lasting), *first.texts))
    return Sample(
        time=moment.now.timestamp(),
        session=f"{app.name}-{moment.session}",
        system=(static,) if static else (),
        turns=(first, *history[1:]),
        tools=app.tools,
        late=_context(late) if late else "",
        caching="careful",
        continues=(app.turns[1] > 1 or app.steps[1] > 0) and (app.window is None or moment.turn + 1 < app.window),
    )


def _context(text: str) -> str:
    return f"<context>\n{text.strip()}\n</context>"


def _shuffled_tools(tools: tuple[Tool, ...], random: Random) -> tuple[Tool, ...]:
    def shuffled(schema: Json) -> Json:
        if not isinstance(schema, dict):
            return schema
        return {k: random.sample(v, len(v)) if k == "enum" else shuffled(v) for k, v in schema.items()}

    return tuple(replace(tool, parameters=shuffled(tool.parameters)) for tool in random.sample(tools, len(tools)))


def _with_shuffled_keys(turn: Said | Answer, random: Random) -> Said | Answer:
    if isinstance(turn, Said):
        return turn
    calls = (replace(c, arguments=dict(random.sample([*c.arguments.items()], len(c.arguments)))) for c in turn.calls)
    return replace(turn, calls=tuple(calls))
