import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rehit.providers.tokens import TOKENIZERS, estimate, estimate_signature, estimate_tool

MIXED = 'Order 20481 ships on 2027-01-02. 주문이 내일 출발합니다. 注文は明日です。\n{"isPaid": true}\n' * 40
any_text = st.text(st.characters(exclude_categories=()))


@settings(derandomize=True, deadline=None)
@given(any_text, st.sampled_from(sorted(TOKENIZERS)))
def test_any_text_has_a_count_and_only_the_empty_one_is_zero(text, tokenizer):
    for count in (estimate(text, tokenizer), estimate_tool(text, tokenizer)):
        assert bool(text) <= count <= 4 * len(text)


def test_a_lone_surrogate_is_counted():
    assert estimate("\ud83d" * 10, "claude") > 5


@settings(derandomize=True, deadline=None)
@given(st.integers(0, len(MIXED)), st.sampled_from(sorted(TOKENIZERS)))
def test_two_parts_add_up_to_the_whole(cut, tokenizer):
    parts = estimate(MIXED[:cut], tokenizer) + estimate(MIXED[cut:], tokenizer)
    assert parts == pytest.approx(estimate(MIXED, tokenizer), abs=3)


@pytest.mark.parametrize(
    ("text", "o200k_tokens"),
    [
        ("You are the support agent of a small shop. Answer briefly, and never promise a refund.", 19),
        ("당신은 작은 가게의 상담원입니다. 짧게 답하고, 환불을 약속하지 마세요.", 26),
        ("あなたは小さな店のサポート担当です。簡潔に答え、返金は約束しないでください。", 29),
        ("你是一家小商店的客服人员。请简短回答，并且不要承诺退款。", 21),
        ("Вы сотрудник поддержки небольшого магазина. Отвечайте кратко и не обещайте возврат денег.", 21),
        ("for index, row in enumerate(rows[1:]): total += row.price * 100", 18),
    ],
)
def test_each_script_comes_near_the_real_tokenizer(text, o200k_tokens):
    assert estimate(text, "openai") == pytest.approx(o200k_tokens, rel=0.25)


def test_a_very_long_text_counts_as_its_parts_do():
    assert estimate(MIXED * 100, "claude") == pytest.approx(100 * estimate(MIXED, "claude"), rel=0.002)


def test_indentation_costs_far_less_than_words():
    assert estimate(" " * 400, "openai") < estimate("the cat " * 50, "openai") / 4


def test_a_signature_is_billed_from_gemini_3():
    assert estimate_signature("x" * 5000, "gemini") == 0 < estimate_signature("x" * 5000, "gemini-3")
