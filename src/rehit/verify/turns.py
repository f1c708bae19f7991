"""Puts a question to a conversation in any wire format, and reads the answer."""

import json

from rehit.prompt import Json, WireName
from rehit.wire import FORMATS, reading
from rehit.wire.asking import message_of
from rehit.wire.document import Document
from rehit.wire.usage import field, objects

_ACKNOWLEDGEMENT = "OK."
# A forced call or a schema would keep the model from answering in words, with or without rehit.
_FORCING = ("tool_choice", "response_format")


def for_probing(wire: WireName, body: bytes, question: str = "", **settings: Json) -> bytes:
    """Return the request for a whole reply in words, with `question` as one more turn. Raises `UnreadableError`."""
    document = Document(body)
    for name in ("stream", "stream_options", *_FORCING):
        document.root.pop(name, None)
    document.root.update(settings)
    if question:
        with reading():
            _append(wire, document, question)
    return document.encode()


def answer_in(wire: WireName, body: bytes) -> str:
    """Return the words of a whole reply, without its reasoning. A reply that cannot be read has none."""
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError):
        return ""
    if wire == "chat":
        texts = [field(choice, "message", "content") for choice in objects(reply, "choices")[:1]]
    else:
        texts = [part.get("text") for part in _parts(wire, reply) if not part.get("thought")]
    return "".join(text for text in texts if isinstance(text, str))


def _parts(wire: WireName, reply: Json) -> list[dict[str, Json]]:
    if wire == "gemini":
        return [part for each in objects(reply, "candidates")[:1] for part in objects(each, "content", "parts")]
    if wire == "responses":
        messages = [item for item in objects(reply, "output") if item.get("type") == "message"]
        return [part for message in messages for part in objects(message, "content")]
    return objects(reply, "content")


def _append(wire: WireName, document: Document, question: str) -> None:
    name = FORMATS[wire].turns_field
    if isinstance(words := document.field(name), str):
        document.root[name] = [message_of(wire, "user", words)]
    turns, model = document.field(name), "model" if wire == "gemini" else "assistant"
    if "role" not in document.at((name, -1)) or document.at((name, -1, "role")) != model:
        turns.append(message_of(wire, model, _ACKNOWLEDGEMENT))
    turns.append(message_of(wire, "user", question))
