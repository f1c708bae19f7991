"""The demo's app: a bicycle shop's assistant, whose system prompt opens with a clock and a customer's details."""

from collections.abc import Iterator
from datetime import UTC, datetime
from random import Random
from time import time

from rehit.demo.sample import Answer, Said, Sample

CUSTOMERS = 6
TURNS = 10

_RULES = """You are the assistant of a bicycle shop with a repair workshop.

## How to answer
Give the price and the waiting time first, then any advice. Quote only from the price list below; for a job that is not
on it, offer a free inspection. Never tell someone that a bicycle is safe to ride without a mechanic having seen it. If
brakes, forks or steering may be damaged, ask them to walk it in. Parts are extra unless the entry says otherwise, and
we ring before spending more than the quote. Repairs are guaranteed for ninety days, crashes and punctures aside. We
keep a finished bicycle for two weeks, and after that storage costs two dollars a day. When a repair would cost more
than half of what the bicycle is worth, say so plainly. Do not take card details in this chat.

## Price list
"""

_BIKES = ("road", "mountain", "folding", "cargo", "electric", "touring")
_JOBS = {
    "puncture repair": "the tyre is searched for glass and a new tube is included",
    "brake service": "pads are measured and worn cables or hoses are replaced",
    "gear adjustment": "the hanger is straightened before any indexing",
    "wheel truing": "a rim with cracks at the spoke holes is refused",
    "chain replacement": "a worn cassette has to be changed at the same time",
    "headset overhaul": "the fork comes out and its steerer is inspected",
    "bottom bracket swap": "seized threads can add a day of soaking",
    "full service": "every bearing is opened and the bicycle is test ridden",
    "rack fitting": "the frame needs its own mounting points",
    "winter check": "lights, mudguards and tread are looked over",
}
_QUESTIONS = (
    "How much is a {job} on my {bike} bike?",
    "Could you fit in a {job} before the weekend?",
    "My partner rides a {bike} bike. What would a {job} involve for that one?",
    "Is a {job} worth doing now, or can it wait until spring?",
)


def _entry(bike: str, job: str) -> str:
    random = Random(bike + job)
    price, days, minutes = random.randrange(15, 160, 5), random.randint(2, 6), random.randrange(20, 150, 10)
    return f"A {job} on {bike} bikes costs ${price}, takes {minutes} minutes and is ready in {days} days; {_JOBS[job]}."


def instructions() -> str:
    return _RULES + "".join(f"- {_entry(bike, job)}\n" for bike in _BIKES for job in _JOBS)


def opening(customer: int, now: float) -> str:
    clock = datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds")
    bike = _BIKES[customer % len(_BIKES)]
    return f"Current time: {clock}\nCustomer number: {4107 + 313 * customer}\nRides: {bike} bike\n\n"


def exchange(random: Random, answers: int = 1) -> tuple[Said, Answer]:
    """A question, and a reply that quotes `answers` entries of the price list."""
    asked = [(random.choice(_BIKES), random.choice(list(_JOBS))) for _ in range(answers)]
    question = random.choice(_QUESTIONS).format(bike=asked[0][0], job=asked[0][1])
    return Said((question,)), Answer(" ".join(_entry(*each) for each in asked) + " Shall I book it in?")


def traffic() -> Iterator[Sample]:
    """The customers take turns. Each request is stamped as it is taken, as the app would stamp it."""
    random, rules = Random(0), instructions()
    histories: list[list[Said | Answer]] = [[] for _ in range(CUSTOMERS)]
    for _ in range(TURNS):
        for customer, history in enumerate(histories):
            (question, answer), now = exchange(random), time()
            history.append(question)
            system = opening(customer, now) + rules
            yield Sample(time=now, session=str(customer), system=(system,), turns=tuple(history), caching="usual")
            history.append(answer)
