"""How to point each real coding agent at a base URL, give it a prompt and resume it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rehit.simulator.script import ToolCall

COMMAND = "cat notes.txt"


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    environment: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)
    """Settings, by their path in the home folder."""


@dataclass(frozen=True)
class Client:
    name: str
    program: str
    """Both its folder under E2E_DIR and its command."""
    profile: str
    launch: Callable[[str, str, bool], Launch]
    """Takes the base URL, the prompt, and whether to resume the last session."""
    call: ToolCall
    """Runs `COMMAND` with its shell tool."""


def _pi(url: str, prompt: str, resume: bool) -> Launch:
    return Launch(
        ["--provider", "anthropic", "--model", "claude-opus-5-5", "--approve", *["-c"] * resume, "-p", prompt],
        {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
        {".pi/agent/models.json": json.dumps({"providers": {"anthropic": {"baseUrl": url}}})},
    )


def _claude_code(url: str, prompt: str, resume: bool) -> Launch:
    quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
    return Launch(
        ["--allowedTools", "Bash", *["-c"] * resume, "-p", prompt],
        {"ANTHROPIC_BASE_URL": url, **dict.fromkeys(quiet, "1")},
    )


def _claude_code_with_switch(url: str, prompt: str, resume: bool) -> Launch:
    launch = _claude_code(url, prompt, resume)
    return replace(launch, arguments=["--exclude-dynamic-system-prompt-sections", *launch.arguments])


def _codex(url: str, prompt: str, resume: bool) -> Launch:
    settings = f"""
        model_provider = "proxy"
        check_for_update_on_startup = false
        sandbox_mode = "workspace-write"
        [analytics]
        enabled = false
        [model_providers.proxy]
        name = "proxy"
        base_url = "{url}/v1"
        env_key = "OPENAI_API_KEY"
        wire_api = "responses"
    """
    arguments = ["exec", *["resume", "--last"] * resume, prompt]
    return Launch(arguments, {}, {".codex/config.toml": settings})


def _gemini_cli(url: str, prompt: str, resume: bool) -> Launch:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    return Launch(
        ["--yolo", "--model", "gemini-3.8-flash", *["--resume", "latest"] * resume, "-p", prompt],
        {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        {".gemini/settings.json": json.dumps(settings)},
    )


def _opencode(url: str, prompt: str, resume: bool) -> Launch:
    quiet = [f"OPENCODE_DISABLE_{name}" for name in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")]
    settings = {"provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}}
    return Launch(
        ["run", "-m", "anthropic/claude-opus-5-5", *["-c"] * resume, prompt],
        {**dict.fromkeys(quiet, "1")},
        {".config/opencode/opencode.json": json.dumps(settings)},
    )


CLIENTS = (
    Client("Pi", "pi", "anthropic", _pi, ToolCall("bash", {"command": COMMAND})),
    Client(
        "OpenCode", "opencode", "anthropic", _opencode, ToolCall("bash", {"command": COMMAND, "description": "Read"})
    ),
    Client("Codex", "codex", "openai", _codex, ToolCall("exec_command", {"cmd": COMMAND})),
    Client("Gemini CLI", "gemini", "gemini", _gemini_cli, ToolCall("run_shell_command", {"command": COMMAND})),
    Client("Claude Code", "claude", "anthropic", _claude_code, ToolCall("Bash", {"command": COMMAND})),
)
CLAUDE_CODE_WITH_SWITCH = replace(CLIENTS[-1], name="Claude Code, own switch", launch=_claude_code_with_switch)
