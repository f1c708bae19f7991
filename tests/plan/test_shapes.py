"""Careless system prompts of many shapes. Each must settle on one shared prefix, and keep its history cached."""

import json
from datetime import timedelta
from random import Random

import pytest
from planned import RULES, WIRES, Rig

NAMES = ("Ada Okafor", "Bo Lindqvist", "Chandra Rao", "Dee Marsh", "Emeka Obi", "Fumi Sato")
FACTS = [
    "Likes green tea",
    "Owns a folding bike",
    "Never eats shellfish",
    "Diet: vegetarian",
    "Is training for a half marathon in 2027",
    "Prefers short answers",
    "Has two cats. Both are old",
    "Works night shifts",
    "Moved to Porto on 2024-03-01",
]
HEAD, TAIL = RULES[:6000].rpartition("\n")[0], RULES[6000:].partition("\n")[2]


def facts(who, turn, count=3):
    return Random(f"{who} {turn}").sample(FACTS, count)


def bullets(who, turn, count=3):
    return "\n".join(f"- {fact}" for fact in facts(who, turn, count))


def story(who, turn, sentences):
    random = Random(f"story {who} {turn}")
    return " ".join(
        f"The order {random.randrange(10**6)} went to bay {random.randrange(99)}." for _ in range(sentences)
    )


def profile(who):
    return f"Name: {NAMES[who]}\nPlan: {('free', 'free', 'pro')[who % 3]}\nLocale: en-GB\nCity: Town {who // 3}"


SHAPES = {
    "iso clock first": lambda now, who, turn: f"Now: {now.isoformat()}\n{RULES}",
    "wordy clock last": lambda now, who, turn: f"{RULES}\n\nIt is {now:%A, %B %d, %Y at %I:%M:%S %p} UTC.",
    "clock of a made-up year": lambda now, who, turn: f"{HEAD}\nTime: {now + timedelta(1500)}\n{TAIL}",
    "epoch in a tag": lambda now, who, turn: f"<time>{now.timestamp() * 1000:.0f}</time>\n{RULES}",
    "clock under a heading": lambda now, who, turn: f"{HEAD}\n\n## Current time\n{now:%a %b %d %Y %H:%M:%S}\n\n{TAIL}",
    "all on one line": lambda now, who, turn: (
        f"You help {NAMES[who]}. The time is {now:%H:%M:%S}. " + RULES.replace("\n", " ")
    ),
    "windows line ends": lambda now, who, turn: f"Now: {now}\n{profile(who)}\n\n{RULES}".replace("\n", "\r\n"),
    "profile beside clock": lambda now, who, turn: f"Help.\n{profile(who)}\nCurrent time: {now}\n{RULES}",
    "name in a sentence": lambda now, who, turn: f"You are speaking with {NAMES[who]} today.\n{RULES}",
    "tagged memories": lambda now, who, turn: f"{HEAD}\n<recall>\n{bullets(who, turn)}\n</recall>\n{TAIL}",
    "inline tag": lambda now, who, turn: f"{HEAD}\n<recall>{'; '.join(facts(who, turn))}</recall>\n{TAIL}",
    "memories at times absent": lambda now, who, turn: (
        f"{HEAD}\n\n" + (f"<memory>\n{bullets(who, turn)}\n</memory>\n\n" if (who + turn) % 3 else "") + TAIL
    ),
    "section at times absent": lambda now, who, turn: (
        RULES + (f"\n\n## What you remember\n{bullets(who, turn, 1 + turn % 3)}" if (who + turn) % 3 else "")
    ),
    "list that grows": lambda now, who, turn: (
        "Help.\n\nKnown about the user:\n" + "".join(f"- {f}\n" for f in facts(who, 0, 9)[: turn + 1]) + f"\n{RULES}"
    ),
    "list with no heading": lambda now, who, turn: (
        f"{HEAD}\n\n{bullets(who, turn).replace('Never', 'Rarely')}\n\n{TAIL}"
    ),
    "summary on one line": lambda now, who, turn: f"Help.\nConversation summary: {story(who, turn, 6)}\n{RULES}",
    "summary under a heading": lambda now, who, turn: (
        f"Help.\n\n# Summary so far\n{story(who, turn, 4)} Do not repeat it.\n\n# Rules\n{RULES}"
    ),
    "retrieved documents": lambda now, who, turn: (
        "Answer from these.\n"
        + "".join(f'<doc id="{n}{turn}">\n{story(who, (turn, n), 5)}\n</doc>\n' for n in range(2 + turn % 2))
        + RULES
    ),
    "numbered passages": lambda now, who, turn: (
        f"{RULES}\n\nContext:\n" + "\n\n".join(f"[{n}] {story(who, (turn, n), 5)}" for n in range(3))
    ),
    "passages between rulers": lambda now, who, turn: (
        f"{HEAD}\n\nRelevant excerpts:\n---\n"
        + "\n---\n".join(story(who, (turn, n), 5) for n in "abc")
        + f"\n---\n\n{TAIL}"
    ),
    "fenced json": lambda now, who, turn: (
        f"Help.\n```json\n{json.dumps({'chat': f'c{who}', 'kind': 'dm', 'msg': turn}, indent=2)}\n```\n{RULES}"
    ),
    "json behind a label": lambda now, who, turn: f"Inbound: {json.dumps({'chat': who, 'msg': turn})}\n{RULES}",
    "counter in a sentence": lambda now, who, turn: f"{HEAD}\n- {2 * turn + who} earlier messages are stored\n{TAIL}",
    "id in a rule": lambda now, who, turn: f"Always write files to /runs/{Random(who).getrandbits(64):x}/out.\n{RULES}",
    "env block": lambda now, who, turn: (
        f"{HEAD}\n<env>\nWorking directory: /home/u{who}/app\nPlatform: linux\nToday's date: {now:%c}\n</env>\n{TAIL}"
    ),
    "korean": lambda now, who, turn: (
        f"현재 시각: {korean(now)}\n\n[고객 정보]\n이름: 고객{who}\n\n[기억]\n- 주문 {turn}{who}건\n\n{RULES}"
    ),
    "everything": lambda now, who, turn: (
        f"You are a coach.\nCurrent time: {now}\n\n## User profile\n{profile(who)}\n\n## Memories\n{bullets(who, turn)}"
        f"\n\n## Conversation summary\n{story(who, turn // 3, 3) if turn > 1 else '(none)'}\n\n## Rules\n{RULES}"
    ),
}


def korean(now):
    local = now + timedelta(hours=9)
    return f"{local.year}년 {local.month}월 {local.day}일 (토) 오후 {local.hour - 12}시 {local.minute}분"


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("shape", SHAPES)
def test_prefix_settles_and_history_stays_cached(shape, wire):
    rig = Rig()
    sent = rig.chat(wire, lambda who, turn: SHAPES[shape](rig.clock, who, turn), users=6, turns=7)
    cold = [index for index, each in enumerate(sent) if each.share_read < 0.7]
    assert len(cold) <= 3, cold
    # Each reads at least what its own request before last held, less what rode with that one.
    for earlier, later in zip(sent[-18:-12], sent[-6:], strict=True):
        assert later.usage.cache_read_tokens > min(earlier.usage.cache_read_tokens + 100, earlier.usage.input_tokens)
