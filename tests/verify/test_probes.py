import pytest

from rehit.errors import UserError
from rehit.verify.probes import Probe, probes_from
from rehit.verify.questions import read_questions


@pytest.mark.parametrize(
    "text",
    [
        'question,expected\n"Who, exactly?",Ada|Lovelace\nHow many?,12\n',
        '\ufeffProbes\r\n\r\nNo;Expected Answer;Question\r\n;Ada | Lovelace;Who, exactly?\r\n;;\r\nx;12;"How many?"',
        "q\ta\nWho, exactly?\tAda|Lovelace\n# Numbers\nHow many?\t12\n",
        '{"question": "Who, exactly?", "expected": ["Ada", "Lovelace"]}\n{"Question": "How many?", "answer": 12}',
        '{"questions": [{"q": "Who, exactly?", "a": ["Ada", "Lovelace"]},\n {"q": "How many?", "a": "12"}]}',
    ],
)
def test_each_way_of_saving_gives_the_same_questions(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())
    assert read_questions(tmp_path / "file") == [
        Probe("Who, exactly?", ("Ada", "Lovelace")),
        Probe("How many?", ("12",)),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Who?,Ada\n", "header row"),
        (b"question,expected\n", "no questions"),
        (b"question,expected\nWho?,\n", "line 2: there is no expected answer"),
        (b"question,expected\nWho, exactly?,Ada\n", "line 2: too many columns"),
        (b'question,expected\n"Who?,Ada\nHow many?,12\n', "quotes"),
        ("question,expected\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_questions(tmp_path / "file")


@pytest.mark.parametrize(
    ("expected", "answer", "right"),
    [
        ("Ada", "I am **ADA**.", True),
        ("Ada", "In Canada.", False),
        ("12", "3127, or 12.5", False),
        ("1200", "$1,200.00", True),
        ("09:41", "It is 9:41 am", True),
        ("서울", "서울입니다", True),
    ],
)
def test_an_answer_must_hold_the_expected_words_whole(expected, answer, right):
    assert Probe("?", (expected,)).is_answered_by(answer) is right


def test_made_probes_ask_for_a_value_without_giving_it_away():
    moved = ["<memory>\n- Their dog is called Biscuit\n</memory>", "**Current time**: 2027-01-02 09:41", "Plan: plan"]
    probes = probes_from(moved, "moved", 5)
    assert [probe.expected for probe in probes] == [("09:41",), ("Biscuit",)]
    assert probes[0].question == "What is the current time?"
