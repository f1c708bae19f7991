"""Which provider a request goes to when none is named."""

from rehit.policy import Upstream
from rehit.prompt import WireName

_OPENAI = Upstream(name="openai", profile="openai")
NATIVE_UPSTREAMS: dict[WireName, Upstream] = {
    "anthropic": Upstream(name="anthropic", profile="anthropic"),
    "chat": _OPENAI,
    "responses": _OPENAI,
    "gemini": Upstream(name="gemini", profile="gemini"),
}
