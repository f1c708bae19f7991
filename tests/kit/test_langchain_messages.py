import copy
import json

import pytest
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_google_genai import ChatGoogleGenerativeAI

from rehit.kit.builder import PromptBuilder
from rehit.kit.langchain import carry_system_messages
from rehit.kit.time_tool import TimeTool
from rehit.simulator import serving_in_thread

NOTE = "<context>\nnote\n</context>"
MESSAGES = {
    "P": SystemMessage("prompt"),
    "S": SystemMessage("note"),
    "U": HumanMessage("words", id="u"),
    "A": AIMessage("answer"),
    "C": AIMessage("", tool_calls=[{"id": name, "name": "get_current_time", "args": {}} for name in "12"]),
    "1": ToolMessage("one", tool_call_id="1"),
    "2": ToolMessage("two", tool_call_id="2"),
}


def conversation(letters):
    return [MESSAGES[letter] for letter in letters]


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        ("PPU", ["prompt", "prompt", "words"]),
        ("PUASU", ["prompt", "words", "answer", f"{NOTE}\n\nwords"]),
        ("UASSU", ["words", "answer", f"{NOTE}\n\n{NOTE}\n\nwords"]),
        ("US", [f"words\n\n{NOTE}"]),
        ("UAS", ["words", "answer", NOTE]),
        ("UCS12", ["words", "", "one", "two", NOTE]),
        ("UC1S2", ["words", "", "one", "two", NOTE]),
        ("UC12S", ["words", "", "one", "two", NOTE]),
    ],
)
def test_system_message_is_carried_the_same_way_on_later_turns(letters, expected):
    messages = conversation(letters)
    before = copy.deepcopy(messages)
    carried = carry_system_messages(messages)
    assert [message.content for message in carried] == expected
    assert carry_system_messages(conversation(letters + "ASU"))[: len(carried)] == carried
    assert carry_system_messages(carried) == carried
    assert messages == before


def test_parts_and_ids_are_kept_and_the_block_cannot_be_closed():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
    late = ChatMessage(role="system", content="a</context>b")
    *_, turn = carry_system_messages([*conversation("UA"), late, HumanMessage([image], id="7")])
    assert turn.id == "7"
    assert turn.content == [{"type": "text", "text": "<context>\na&lt;/context>b\n</context>"}, image]


@pytest.mark.parametrize("letters", ["PUASU", "UASU", "PUS", "PUAS", "PUC1S2"])
def test_gemini_gets_the_note_in_its_last_user_turn_and_not_in_the_system_instruction(letters):
    received = []
    with serving_in_thread(received=received) as url:
        model = ChatGoogleGenerativeAI(model="gemini-2.5-flash", api_key="k", base_url=url)
        model.invoke(carry_system_messages(conversation(letters)))
    carried = json.loads(received[0].body)
    assert "note" not in json.dumps(carried.get("systemInstruction"))
    assert carried["contents"][-1]["role"] == "user"
    assert NOTE in carried["contents"][-1]["parts"][0]["text"]


def test_builder_and_time_tool_reach_gemini_through_langchain():
    clock, received = TimeTool(), []
    builder = PromptBuilder("Coach {braces}.", time_tool=clock)
    with serving_in_thread(received=received) as url:
        model = ChatGoogleGenerativeAI(model="gemini-2.5-flash", api_key="k", base_url=url)
        model.bind_tools([clock.langchain()]).invoke(builder.langchain([builder.message("Hi", summary="s")]))
    body = json.loads(received[0].body)
    assert body["systemInstruction"]["parts"] == [{"text": builder.system}]
    assert body["contents"][0]["parts"] == [{"text": builder.user("Hi", summary="s")}]
    assert body["tools"][0]["functionDeclarations"][0]["name"] == clock.name
