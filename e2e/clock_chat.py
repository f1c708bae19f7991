"""A library's help desk whose system prompt opens with a clock, which changes on every turn."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from e2e.endpoints import Answer, Endpoint, Messages, chat_completions

SUBJECTS = (
    *("astronomy", "biology", "chemistry", "cooking", "drama", "economics", "gardening", "geography"),
    *("history", "languages", "law", "mathematics", "medicine", "music", "painting", "philosophy"),
    *("photography", "physics", "poetry", "politics", "sailing", "sport", "travel", "woodwork"),
)
TIME_QUESTION = "What is the current time?"
QUESTIONS = (
    "Where are the books on astronomy?",
    "How long can I keep a book on cooking?",
    "Where are the books on music?",
    TIME_QUESTION,
    "Where are the books on poetry?",
    "How long can I keep a book on travel?",
    "Where are the books on history?",
    TIME_QUESTION,
)


class Turn(NamedTuple):
    question: str
    clock: str
    """The hour and minute in this turn's system prompt."""
    answer: Answer


def system_prompt(now: datetime, subjects: int = len(SUBJECTS)) -> str:
    shelves = (
        f"Books on {subject} are on floor {number % 4 + 1}, in aisle {number + 10}. Members may borrow up to "
        f"{number % 5 + 2} of them at once, keep them for {number % 3 + 2} weeks, and renew them at the front desk."
        for number, subject in enumerate(SUBJECTS[:subjects])
    )
    opening = ["You are the help desk of a library.", f"Current time: {now:%Y-%m-%d %H:%M} UTC", ""]
    return "\n".join([*opening, *shelves, "", "Answer in one short sentence."])


def chat(
    url: str,
    endpoint: Endpoint = chat_completions,
    *,
    stream: bool = False,
    questions: Sequence[str] = QUESTIONS,
    subjects: int = len(SUBJECTS),
) -> list[Turn]:
    """The model's own replies are the history, and the user takes seven minutes over each."""
    now = datetime.now(UTC).replace(hour=9, minute=5)  # Only the date differs from run to run, so replies rarely do.
    history: Messages = []
    turns = []
    for question in questions:
        history.append({"role": "user", "content": question})
        answer = endpoint(url, system_prompt(now, subjects), history, stream)
        history.append({"role": "assistant", "content": answer.text})
        turns.append(Turn(question, f"{now:%H:%M}", answer))
        now += timedelta(minutes=7)
    return turns


def warm_hit_rate(turns: Sequence[Turn]) -> float:
    """The share of prompt tokens that were cached, on all turns but the first."""
    return sum(turn.answer.cached_tokens for turn in turns[1:]) / sum(turn.answer.prompt_tokens for turn in turns[1:])
