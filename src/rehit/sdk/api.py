"""`rehit.wrap` and `rehit.stats`."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from rehit.policy import Carrier, Mode, Profile
from rehit.prompt import Record
from rehit.sdk import clients
from rehit.sdk.figures import Stats
from rehit.sdk.hook import Hook
from rehit.sdk.kinds import is_a
from rehit.sdk.options import read_options
from rehit.steps import Store

T = TypeVar("T")

SUPPORTED = (
    "the sync and async clients of anthropic (also for Bedrock and Vertex), openai (also for Azure) and google-genai;"
    " LangChain's ChatAnthropic, ChatOpenAI and ChatGoogleGenerativeAI, and runnables made of them;"
    " pydantic-ai's Anthropic, OpenAI and Google models"
)


def wrap(
    client: T,
    *,
    profile: Profile | None = None,
    aliases: Mapping[str, str] | None = None,
    mode: Mode | None = None,
    carrier: Carrier | None = None,
    rewrite_signed: bool | None = None,
    share: bool | None = None,
    share_paths: bool | None = None,
    gemini_cache: bool | None = None,
    coalesce: bool | None = None,
    slots: Sequence[str] | None = None,
    keep: Sequence[str] | None = None,
    label: str | None = None,
    store: str | os.PathLike[str] | Store | None = None,
    on_usage: Callable[[Record], object] | None = None,
    dedup: bool | Mapping[str, Any] | None = None,
) -> T:
    """Return a client of the same kind whose requests are arranged for the provider's cache. `client` is unchanged.

    profile: the kind of provider, for a host that rehit does not know.
    aliases: from a name in requests, such as an Azure deployment, to the model's own name.
    mode, carrier, rewrite_signed, share, share_paths, gemini_cache, coalesce, slots, keep: as for `rehit serve`, and by
        default from its settings.
    label: a name of your own for these requests, which the dashboard groups by. The provider never sees it.
    store: a data folder, "memory", a redis:// URL, or a `Store`. By default that of `rehit serve`.
    on_usage: called with a `Record` as each response ends.
    dedup: for a client that points at a rehit gateway. Sends the system prompt and tools there once, and leaves the
        arranging to it. True, or a dict of `enabled`, `force_interval`, `force_on_change` and `stats` (a file).

    Raises `TypeError` for an object that it cannot wrap, and `UserError` for a bad option.
    """
    hooks = _hooks_in(client)
    given: dict[str, Any] = {"mode": mode, "carrier": carrier, "rewrite_signed": rewrite_signed, "slot": slots}
    given |= {"keep": keep, "gemini_cache": gemini_cache, "coalesce": coalesce, "share": share}
    given |= {"share_paths": share_paths, "profile": profile, "aliases": aliases, "store": store}
    given |= {"on_usage": on_usage, "dedup": dedup, "label": label}
    given = {name: value for name, value in given.items() if value is not None}
    if all(hooks) and not given:
        return client
    earlier = hooks[0].keywords if hooks[0] and len(set(hooks)) == 1 else {}
    keywords = {**earlier, **given}
    options = read_options(**keywords)
    if all(hook and hook.options == options for hook in hooks):
        return client
    return _with_hook(client, Hook(options, keywords))


def stats(client: object) -> Stats:
    """Return the figures of the requests that have ended on a wrapped client and on the copies made of it."""
    hooks = [hook for hook in dict.fromkeys(_hooks_in(client)) if hook]
    if not hooks:
        raise TypeError(f"this {type(client).__name__} is not wrapped; pass what rehit.wrap() returned")
    return sum((hook.stats for hook in hooks), Stats())


def _with_hook(target: T, hook: Hook) -> T:
    wrapped: T = _swap_clients(target, lambda client: clients.attach(client, hook))
    return wrapped


def _hooks_in(target: object) -> list[Hook | None]:
    """One for each SDK client that the target holds; None where that is not wrapped."""
    hooks = []

    def note(client: object) -> object:
        hooks.append(clients.hook_of(client))
        return client

    _swap_clients(target, note)
    if not hooks:
        name = f"the class {target.__name__}" if isinstance(target, type) else f"a {type(target).__name__}"
        raise TypeError(f"rehit cannot wrap {name}. It supports {SUPPORTED}")
    return hooks


def _swap_clients(target: object, swap: clients.Swap) -> Any:
    if clients.is_client(target):
        return swap(target)
    if is_a(target, "langchain_core", "Runnable"):
        from rehit.sdk import langchain

        return langchain.swap_clients(target, swap)
    if is_a(target, "pydantic_ai", "Model"):
        from rehit.sdk import pydantic_ai

        return pydantic_ai.swap_clients(target, swap)
    return target
