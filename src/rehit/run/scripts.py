"""Any program on the Anthropic, OpenAI or Google SDK: each reads its base URL from a variable."""

import os
import re
from contextlib import suppress
from pathlib import Path

from rehit.errors import UserError
from rehit.policy import Profile
from rehit.run.claude_code import keep_tool_search
from rehit.run.launch import Launch
from rehit.run.routes import Routes

_SDKS: dict[str, tuple[Profile, str]] = {
    "ANTHROPIC_BASE_URL": ("anthropic", "/v1/messages"),
    "OPENAI_BASE_URL": ("openai", "/v1/responses"),
    "GOOGLE_GEMINI_BASE_URL": ("gemini", "/v1beta/models"),
}
_ONLY_IF_SET = (
    "OPENAI_API_BASE",
    "AZURE_OPENAI_ENDPOINT",
    "ANTHROPIC_VERTEX_BASE_URL",
    "ANTHROPIC_FOUNDRY_BASE_URL",
    "GOOGLE_VERTEX_BASE_URL",
)
# Frameworks read these as well. Ours would overrule them, and send their host's key to the public API.
_OTHER_NAMES = {
    "ANTHROPIC_BASE_URL": ("ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    "OPENAI_BASE_URL": ("OPENAI_API_BASE",),
}


def prepare(launch: Launch, routes: Routes) -> None:
    given = {name: value.strip() for name, value in launch.environment.items() if value.strip()}
    for variable, (profile, path) in _SDKS.items():
        others = _OTHER_NAMES.get(variable, ())
        if variable in given or given.keys() & others:
            continue
        if file := _dotenv_setting(launch, (variable, *others)):
            launch.leave_direct(f"The {profile} SDK", f"{file} sets its base URL. Export {variable} to use that URL.")
        else:
            launch.environment[variable] = routes.for_sdk(profile, path)
    if "ANTHROPIC_BASE_URL" in launch.environment:
        keep_tool_search(launch, given.get("ANTHROPIC_BASE_URL"), given)
    for variable in given.keys() & {*_SDKS, *_ONLY_IF_SET, *_OTHER_NAMES["ANTHROPIC_BASE_URL"]}:
        try:
            launch.environment[variable] = routes.stand_in(given[variable])
        except UserError as error:
            launch.leave_direct(variable, str(error))


def _dotenv_setting(launch: Launch, variables: tuple[str, ...]) -> Path | None:
    """Such a file yields to our variable, but may not be the user's own. So it is neither overruled nor followed."""
    setting = re.compile(rf"^\s*(?:export\s+)?(?:{'|'.join(variables)})[ \t]*=[ \t]*[\"']?[^\s\"'#]", re.MULTILINE)
    scripts = [Path(word).absolute() for word in launch.command[1:] if os.path.isfile(word)]
    folders = [launch.folder, *launch.folder.parents, *(folder for script in scripts for folder in script.parents)]
    for folder in dict.fromkeys(folders):
        for file in (folder / ".env", folder / ".env.local"):
            with suppress(OSError):
                if file.is_file() and setting.search(file.read_text("utf-8-sig", errors="replace")):
                    return file
    return None
