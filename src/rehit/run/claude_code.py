"""Claude Code: a variable, unless one of its settings files sets that variable, which then wins."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from rehit.config import PUBLIC_URLS
from rehit.errors import UserError
from rehit.prompt import Json
from rehit.run.launch import Launch
from rehit.run.routes import Routes
from rehit.run.settings import read_settings, table_at

_BASE_URL = "ANTHROPIC_BASE_URL"
_CLOUD_URLS = {"VERTEX": "ANTHROPIC_VERTEX_BASE_URL", "FOUNDRY": "ANTHROPIC_FOUNDRY_BASE_URL", "BEDROCK": ""}
_OWN_SWITCH = "--exclude-dynamic-system-prompt-sections"


def prepare(launch: Launch, routes: Routes) -> None:
    settings = {name: str(value) for layer in _layers(launch) for name, value in layer.items()}
    given = launch.environment | settings
    variable = _url_variable(given)
    url = given.get(variable, "").strip() or PUBLIC_URLS["anthropic"]
    if variable in settings:
        _overrule(launch, variable, routes.stand_in(url))
    else:
        launch.environment[variable] = routes.stand_in(url)
    if variable == _BASE_URL:
        keep_tool_search(launch, url, given)
    if _OWN_SWITCH not in launch.arguments:
        launch.tips.append(f"Claude Code's own {_OWN_SWITCH} lets teammates share more of its prompt.")


def keep_tool_search(launch: Launch, url: str | None, given: Mapping[str, str]) -> None:
    """Claude Code turns it off behind any host but Anthropic's, and then sends every tool in full."""
    if "ENABLE_TOOL_SEARCH" not in given and (not url or url.rstrip("/") == PUBLIC_URLS["anthropic"]):
        launch.environment["ENABLE_TOOL_SEARCH"] = "true"


def _url_variable(given: Mapping[str, str]) -> str:
    for cloud, variable in _CLOUD_URLS.items():
        if given.get(f"CLAUDE_CODE_USE_{cloud}", "").lower() in ("1", "true", "yes", "on"):
            if not variable:
                raise UserError("requests to Bedrock are signed for its own host")
            if not given.get(variable):
                raise UserError(f"on {cloud.title()}, rehit needs {variable} to be set")
            return variable
    return _BASE_URL


def _layers(launch: Launch) -> Iterator[Mapping[str, Json]]:
    """Yield the `env` table of each source of settings, weakest first."""
    chosen = launch.option("--setting-sources")
    sources = ["user", "project", "local"] if chosen is None else [name.strip() for name in chosen.split(",")]
    own = launch.home_of("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    if "user" in sources:
        yield table_at(read_settings(own, json.loads), "env")
    for source, name in (("project", "settings.json"), ("local", "settings.local.json")):
        file = launch.folder / ".claude" / name
        if source in sources and file != own:
            layer = table_at(read_settings(file, json.loads), "env")
            if layer.keys() & {_BASE_URL, *_CLOUD_URLS.values()} and not _is_trusted(launch):
                raise UserError(f"{file} sets its base URL, and Claude Code does not trust this folder yet")
            yield layer
    yield table_at(_flag_settings(launch), "env")


def _is_trusted(launch: Launch) -> bool:
    if {"-p", "--print"} & {*launch.arguments}:  # Claude Code then applies the project's settings without asking.
        return True
    state = read_settings(launch.home_of("CLAUDE_CONFIG_DIR", "") / ".claude.json", json.loads)
    folders = (launch.folder, *launch.folder.parents)
    return any(table_at(state, "projects", folder.as_posix()).get("hasTrustDialogAccepted") for folder in folders)


def _flag_settings(launch: Launch) -> Json:
    value = launch.option("--settings") or "{}"
    if not _is_inline(value):
        return read_settings(Path(value), json.loads)
    try:
        return json.loads(value)
    except ValueError:
        raise UserError("its --settings is not valid JSON") from None


def _is_inline(value: str) -> bool:
    return value.lstrip().startswith("{")


def _overrule(launch: Launch, variable: str, url: str) -> None:
    places = launch.places_of("--settings")
    if not places:
        launch.insert("--settings", json.dumps({"env": {variable: url}}))
        return
    index, value = places[-1]
    if not _is_inline(value):  # Merging would copy whatever keys the file holds to a command line or a disk.
        raise UserError(f"its settings set {variable}, and --settings is taken by a file. Export the variable instead")
    settings = _flag_settings(launch)
    merged = json.dumps(settings | {"env": {**table_at(settings, "env"), variable: url}})
    launch.command[index] = launch.command[index].removesuffix(value) + merged
