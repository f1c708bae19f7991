from datetime import UTC, datetime

import pytest

from rehit.errors import UserError
from rehit.plan.declared import compile_spans, find_spans
from rehit.plan.text.recognise import is_clock, is_machine_item
from rehit.plan.text.spans import units
from rehit.plan.text.wording import has_fixed_wording

NOW = datetime(2027, 1, 2, 6, 5, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "sentence",
    [
        "Now: 2027-01-02T06:05:02.481Z",
        "2027-01-02 15:05:00.123456",
        "Friday, January 1, 2027 at 10:05:02 PM PST",
        "Saturday, 02 January 2027 06:05:02 UTC",
        "Sat Jan 02 2027",
        "Sat Jan  2 06:05:00 UTC 2027",
        "Date: 1/2/2027",
        "Datum: 02.01.2027",
        "Hoy es 2 de enero de 2027",
        "It is the 2nd of January, 2027",
        f"ts={NOW * 1000:.0f}",
        "2027년 1월 2일 (토) 오후 3시 5분",
        "오늘은 2027. 1. 2. 입니다",
        "현재 시각은 오후 3시 5분입니다.",
        "2027年1月2日 15時05分",
        "Current time is 11:35:44.",
    ],
)
def test_a_time_near_the_present_in_any_zone_is_a_clock(sentence):
    assert is_clock(sentence, NOW)


@pytest.mark.parametrize(
    "sentence",
    [
        "The current time is 2024-05-15 15:00:00 EST.",
        "Write dates like this, for example 2027-01-02.",
        "The shop opens at 09:05.",
        "Your knowledge ends on March 2, 2027.",
        "Order 4417700123 has status in_review.",
        "Version 1.2.27.4 is installed.",
    ],
)
def test_a_fixed_date_or_a_number_is_no_clock(sentence):
    assert not is_clock(sentence, NOW)


def test_machine_items_are_labelled_values_and_not_advice():
    assert is_machine_item(" - Primary working directory: /srv/app")
    assert not is_machine_item("Shell: prefer short commands and never run anything that needs a password")


def test_a_korean_date_is_not_cut_at_its_stops():
    text = "날짜: 2027. 1. 2. (토). Be kind."
    assert [text[start:end] for start, end in units(text)] == ["날짜: 2027. 1. 2. (토).", " ", "Be kind."]


@pytest.mark.parametrize(
    ("one", "other", "is_data"),
    [
        ("You are speaking with Ada Okafor.", "You are speaking with Bo.", True),
        ("The user is on the free plan.", "The user is on the pro plan.", True),
        ("You may refund up to $50.", "You may refund up to $200.", True),
        ("Never issue refunds.", "Always issue refunds.", False),
        ("Refunds are possible today.", "Refunds are not possible today.", False),
        ("Be formal with the customer.", "Be casual with the customer.", False),
        ("The warehouse is closed.", "Sales is running a promotion on boots.", False),
    ],
)
def test_wording_is_fixed_when_only_values_differ(one, other, is_data):
    assert has_fixed_wording(one, other) is is_data


PROMPT = "Use <user> tags.\n<user id=1>Ada</user>\n\n## Notes\nOne\n\n### More\nTwo\n\n## Rules\nKnown:\n- a\n\nRun 17"


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("tag:user", "<user id=1>Ada</user>"),
        ("heading:Notes", "## Notes\nOne\n\n### More\nTwo"),
        ("heading:Known", "Known:\n- a"),
        (r"regex:Run \d+", "Run 17"),
    ],
)
def test_a_declared_span_is_found(pattern, expected):
    assert [PROMPT[start:end] for start, end in find_spans(compile_spans([pattern]), [PROMPT])] == [expected]


@pytest.mark.parametrize("pattern", ["user", "tag:", "regex:(", "line:3"])
def test_a_bad_span_is_named(pattern):
    with pytest.raises(UserError) as error:
        compile_spans([pattern])
    assert pattern in str(error.value)
