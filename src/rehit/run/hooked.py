"""Pi, OpenCode and Gemini CLI: a hook in the client redirects each model request as it leaves.

The client still chooses its host by its own settings, and never sees a custom base URL. One would turn off Pi's
message threads, and change how Gemini CLI logs in.
"""

import json
from pathlib import Path
from urllib.parse import quote

from rehit.errors import UserError
from rehit.run.launch import Launch
from rehit.run.routes import Routes

_HOOKS = Path(__file__).with_name("hooks")
_LOOKUP = "RUN_BY_REHIT"
_PI_COMMANDS = {"install", "remove", "uninstall", "update", "list", "config", "auth", "mcp"}


def prepare_pi(launch: Launch, routes: Routes) -> None:
    if not _PI_COMMANDS.intersection(launch.arguments[:1]):
        launch.insert("--extension", str(_HOOKS / "pi.js"))
        launch.environment[_LOOKUP] = routes.lookup_url


def prepare_opencode(launch: Launch, routes: Routes) -> None:
    """OpenCode adds the plugins of this variable to those of its files."""
    if "--pure" in launch.arguments:
        raise UserError("--pure turns off plugins, and rehit's hook is one")
    try:
        settings = json.loads(launch.environment.get("OPENCODE_CONFIG_CONTENT", "").strip() or "{}")
        settings["plugin"] = [*settings.get("plugin", ()), (_HOOKS / "opencode.js").as_uri()]
    except (ValueError, TypeError, AttributeError):
        raise UserError("OPENCODE_CONFIG_CONTENT is not a plain JSON object") from None
    launch.environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings, ensure_ascii=False)
    # With any plugin, OpenCode first waits for an npm install of its own, which offline would retry for 70 s.
    launch.environment.setdefault("npm_config_fetch_retries", "00")
    launch.environment[_LOOKUP] = routes.lookup_url


def prepare_gemini_cli(launch: Launch, routes: Routes) -> None:
    # A container sandbox gets the variable but not the file, and must still start.
    loader = f"await import({json.dumps((_HOOKS / 'gemini.js').as_uri())}).catch(() => {{}})"
    options = launch.environment.get("NODE_OPTIONS", "")
    launch.environment["NODE_OPTIONS"] = f"{options} --import=data:text/javascript,{quote(loader, safe='')}".strip()
    launch.environment[_LOOKUP] = routes.lookup_url
