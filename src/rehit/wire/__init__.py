"""The four wire formats, read into one vocabulary."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rehit.errors import UnreadableError
from rehit.prompt import Prompt, WireName
from rehit.providers.rules import CacheRules
from rehit.wire import anthropic, chat, gemini, responses
from rehit.wire.document import Document
from rehit.wire.format import WireFormat

FORMATS: dict[WireName, WireFormat] = {
    "anthropic": anthropic.Anthropic(),
    "chat": chat.Chat(),
    "responses": responses.Responses(),
    "gemini": gemini.Gemini(),
}


def wire_for(path: str) -> WireName | None:
    """Return the format of a POST to `path`, or None for a path that is relayed unread."""
    if path.endswith("/v1/messages") or anthropic.CLOUD_PATH.search(path):
        return "anthropic"
    if path.endswith("/chat/completions"):
        return "chat"
    if path.endswith("/responses"):
        return "responses"
    return "gemini" if gemini.PATH.search(path) else None


@contextmanager
def reading() -> Iterator[None]:
    """Readers assume the documented shape; whatever a wrong shape raises means the same thing."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise UnreadableError(f"the body does not have the expected shape ({type(error).__name__})") from error


def model_in(wire: WireName, path: str, document: Document) -> str:
    with reading():
        model = FORMATS[wire].model(document, path)
    if not isinstance(model, str | None):
        raise UnreadableError("`model` is not a string")
    return model or ""  # Local engines need none.


def model_of(wire: WireName, path: str, body: bytes) -> str:
    return model_in(wire, path, Document(body))


def read_prompt(wire: WireName, path: str, headers: Mapping[str, str], body: bytes, rules: CacheRules) -> Prompt:
    with reading():
        return FORMATS[wire].read(Document(body), headers, rules)
