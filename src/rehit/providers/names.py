"""One name for a model, however a cloud or a gateway spells it."""

import re

# What follows a gateway's `vendor/`, Gemini's `models/` or Bedrock's `us.anthropic.`.
_OWN_NAME = re.compile(r"(?:^|[/.])((?:claude-|gpt-|chatgpt-|codex-|gemini-|deepseek-|o\d(?=-|$))[^/]*)$")
_ROUTE_SUFFIX = re.compile(r"(?:\[1m\]|:(?:thinking|beta|nitro|floor|online|exacto))+$")
_CLOUD_VERSION = re.compile(r"-v\d+(?::\w+)*(?=@|$)|@(?:default|latest)$")
_RELEASE = re.compile(r"-(?:latest|\d{8}|\d{4}-\d\d-\d\d)$")


def own_name(model: str) -> str:
    """The name that the model's maker uses. A name of no maker that we know is returned as it is."""
    found = _OWN_NAME.search(model.strip().lower())
    if found is None:
        return model
    name = _ROUTE_SUFFIX.sub("", found[1])
    if name.startswith("claude-"):
        return _CLOUD_VERSION.sub("", name).replace("@", "-").replace(".", "-")
    return name.replace("gpt-35-", "gpt-3.5-")  # Azure's spelling


def undated(name: str) -> str:
    return _RELEASE.sub("", name)
