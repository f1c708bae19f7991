"""The real LiteLLM proxy, set to fetch nothing and to report nothing."""

import json
import socket
from collections.abc import Mapping
from pathlib import Path

from e2e.isolation import is_isolated
from e2e.programs import installed

MASTER_KEY = "sk-dummy"
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
}


def litellm_command(home: Path, port: int, bases: Mapping[str, str], **settings: object) -> list[str | Path]:
    """`bases` gives the URL of each PROVIDER/MODEL, which callers name by MODEL alone."""
    assert is_isolated(), "LiteLLM runs only in a loopback-only network namespace"
    models = [
        {"model_name": model.partition("/")[2], "litellm_params": {"model": model, "api_base": url, "api_key": "dummy"}}
        for model, url in bases.items()
    ]
    config = {
        "model_list": models,
        "general_settings": {"master_key": MASTER_KEY},
        "litellm_settings": {"telemetry": False, **settings},
        "router_settings": {"num_retries": 0},  # A retry would hide an error.
    }
    home.mkdir(parents=True, exist_ok=True)
    (home / "config.yaml").write_text(json.dumps(config), "utf-8")
    return [installed("litellm/bin/litellm"), f"--config={home / 'config.yaml'}", "--host=127.0.0.1", f"--port={port}"]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
