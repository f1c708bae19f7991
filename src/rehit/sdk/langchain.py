"""Finds the SDK clients inside LangChain's chat models, and the models inside runnables."""

from typing import Any

from langchain_core.runnables import Runnable
from pydantic import BaseModel

from rehit.prompt import WireName
from rehit.sdk.clients import Swap, hook_of, is_client
from rehit.sdk.kinds import extended, is_a


def swap_clients(value: Any, swap: Swap) -> Any:
    """Return a copy with its clients swapped, or the value itself if none was."""
    if is_a(value, "langchain_anthropic", "ChatAnthropic"):
        return _swap_in_model(value, swap, _Claude, ("_client", "_async_client"))
    if is_a(value, "langchain_openai", "BaseChatOpenAI"):
        return _swap_in_openai(value, swap)
    if is_a(value, "langchain_google_genai", "ChatGoogleGenerativeAI"):
        return _swap_in_model(value, swap, _Gemini, ("client",))
    if isinstance(value, Runnable) and isinstance(value, BaseModel):
        fields = vars(value)
        swapped = swap_clients(fields, swap)
        return value if swapped is fields else value.model_copy(update=swapped)
    if type(value) is dict:
        parts = list(value.values())
        swapped = swap_clients(parts, swap)
        return value if swapped is parts else dict(zip(value, swapped, strict=True))
    if type(value) in (list, tuple):
        parts = [swap_clients(part, swap) for part in value]
        return value if all(new is old for new, old in zip(parts, value, strict=True)) else type(value)(parts)
    return value


def _swap_in_model(model: Any, swap: Swap, mixin: Any, names: tuple[str, ...]) -> Any:
    twin = model.model_copy()  # ChatAnthropic makes its clients when they are first read, and keeps them.
    given = {name: client for name in names if is_client(client := getattr(twin, name))}
    swapped = {name: swap(client) for name, client in given.items()}
    if all(swapped[name] is client for name, client in given.items()):
        return model
    vars(twin).update(swapped)
    object.__setattr__(twin, "__class__", extended(twin.__class__, mixin))
    return twin


def _swap_in_openai(model: Any, swap: Swap) -> Any:
    twin = _swap_in_model(model, swap, _OpenAI, ("root_client", "root_async_client"))
    for name in ("client", "async_client"):
        if (root := getattr(twin, f"root_{name}")) is not getattr(model, f"root_{name}"):
            vars(twin)[name] = root.chat.completions
    return twin


def _carried(messages: Any, client: Any, wire: WireName, model: str) -> Any:
    """LangChain merges or refuses a system message in mid-conversation before any client sees it."""
    hook = hook_of(client)
    if hook is None or hook.books.engine.policy.mode in ("observe", "mark"):
        return messages
    if wire != "gemini":
        rules = hook.books.engine.rulebook.rules_for(hook.upstream(client.base_url), wire, model)
        if rules.system_messages:
            return messages
    from rehit.kit.langchain import carry_system_messages

    return carry_system_messages(messages)


class _Claude:
    def _get_request_payload(self: Any, input_: Any, **kwargs: Any) -> Any:
        messages = _carried(self._convert_input(input_).to_messages(), self._client, "anthropic", self.model)
        return super()._get_request_payload(messages, **kwargs)  # type: ignore[misc]


class _OpenAI:
    def _get_request_payload(self: Any, input_: Any, **kwargs: Any) -> Any:
        wire: WireName = "responses" if self._use_responses_api({**self._default_params, **kwargs}) else "chat"
        model = getattr(self, "deployment_name", None) or self.model_name or ""
        messages = _carried(self._convert_input(input_).to_messages(), self.root_async_client, wire, model)
        return super()._get_request_payload(messages, **kwargs)  # type: ignore[misc]


class _Gemini:
    def _prepare_request(self: Any, messages: Any, **kwargs: Any) -> Any:
        messages = _carried(messages, self.client, "gemini", self.model)
        return super()._prepare_request(messages, **kwargs)  # type: ignore[misc]
