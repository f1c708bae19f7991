"""`rehit run` with the five real clients. Each is set up for a gateway of the user's own, which must still be used."""

import json
import re
import sys
from dataclasses import replace

import pytest

from e2e.clients import CLIENTS
from e2e.programs import installed
from rehit.simulator import serving_in_thread
from rehit.simulator.provider import DEFAULT_TEXT

pytestmark = pytest.mark.isolated

BY_PROGRAM = {client.program: client for client in CLIENTS}


@pytest.fixture(autouse=True)
def _checkout(user):
    if user:
        user.run("git", "init", "--quiet")


@pytest.fixture
def received():
    return []


@pytest.fixture
def provider(received):
    with serving_in_thread(received=received) as url:
        yield url


def launch_of(program, url, resume=False):
    return BY_PROGRAM[program].launch(url, "Say hello.", resume)


def path_of(program):
    return installed(f"{program}/node_modules/.bin") / program


def run_through_rehit(user, received, launch, *command, flags=()):
    """Every request that the provider got must be in the summary, and the settings must be as they were."""
    for path, text in launch.files.items():
        user.write(path, text)
    earlier = len(received)
    rehit = (sys.executable, "-m", "rehit", "run", *flags, "--")
    ended = user.run(*rehit, *command, *launch.arguments, variables=launch.environment)
    assert DEFAULT_TEXT in ended.stdout and "rehit" not in ended.stdout
    counted = re.search(r"^Requests +(\d+)", ended.stderr, re.MULTILINE)
    assert counted and int(counted[1]) == len(received) - earlier > 0, ended.stderr
    for path in launch.files:
        assert set(re.findall(r"127\.0\.0\.1:\d+", (user.home / path).read_text())) == set(
            re.findall(r"127\.0\.0\.1:\d+", launch.files[path])
        )
    return ended


@pytest.mark.parametrize("program", BY_PROGRAM)
def test_a_client_with_its_own_base_url_is_chained_to_it(user, provider, received, program):
    run_through_rehit(user, received, launch_of(program, provider), path_of(program))


def test_claude_codes_settings_file_is_chained_to_and_its_switch_is_named(user, provider, received):
    launch = launch_of("claude", "")
    settings = {"env": {"ANTHROPIC_BASE_URL": provider, "ANTHROPIC_CUSTOM_HEADERS": "x-team: blue"}}
    launch = replace(launch, files={".claude/settings.json": json.dumps(settings)})
    ended = run_through_rehit(user, received, launch, path_of("claude"))
    assert received[-1].headers["x-team"] == "blue"
    assert "--exclude-dynamic-system-prompt-sections" in ended.stderr


def test_claude_code_on_the_public_api_keeps_tool_search(user, provider, received):
    launch = launch_of("claude", "")
    flags = [f"--upstream=anthropic={provider}"]
    run_through_rehit(user, received, launch, path_of("claude"), "--model", "claude-sonnet-4-6", flags=flags)
    assert "ToolSearch" in [tool["name"] for tool in json.loads(received[-1].body)["tools"]]


def test_pi_on_the_public_api_keeps_its_threads(user, provider, received):
    launch = replace(launch_of("pi", ""), files={})
    run_through_rehit(user, received, launch, path_of("pi"), flags=[f"--upstream=anthropic={provider}"])
    assert json.loads(received[0].body)["thread"] == {"type": "create"}


def test_pi_with_rehits_extension_installed_is_still_counted(user, provider, received):
    user.rehit("pi", "install")
    run_through_rehit(user, received, launch_of("pi", provider), path_of("pi"))


def test_opencode_keeps_the_users_own_plugins(user, provider, received):
    plugin = 'export default async () => ({ "chat.headers": async (_, out) => { out.headers["x-mine"] = "1" } })'
    user.write("mine.js", plugin)
    user.write("project/opencode.json", json.dumps({"plugin": [(user.home / "mine.js").as_uri()]}))
    run_through_rehit(user, received, launch_of("opencode", provider), path_of("opencode"))
    assert received[-1].headers["x-mine"] == "1"


def test_gemini_cli_with_only_a_key_still_logs_in_when_started_by_npx(user, provider, received):
    launch = launch_of("gemini", "")
    del launch.environment["GOOGLE_GEMINI_BASE_URL"]
    (user.project / "node_modules").symlink_to(installed("gemini/node_modules"))
    flags = [f"--upstream=gemini={provider}"]
    run_through_rehit(user, received, replace(launch, files={}), "npx", "--offline", "gemini", flags=flags)


def test_codex_with_a_stored_key_and_overrides_of_its_own_reaches_the_public_api(user, provider, received):
    launch = launch_of("codex", "")
    login = {".codex/auth.json": json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": "dummy-stored"})}
    arguments = ["exec", "--skip-git-repo-check", "-c", "analytics.enabled=false", "Say hello."]
    launch = replace(launch, files=login, arguments=arguments)
    run_through_rehit(user, received, launch, path_of("codex"), flags=[f"--upstream=openai={provider}"])
    assert received[-1].headers["authorization"] == "Bearer dummy-stored"


def test_a_codex_session_that_began_without_rehit_resumes_with_it(user, provider, received):
    first = launch_of("codex", provider)
    for path, text in first.files.items():
        user.write(path, text)
    user.run(path_of("codex"), *first.arguments, variables=first.environment)
    run_through_rehit(user, received, launch_of("codex", provider, resume=True), path_of("codex"))
    assert DEFAULT_TEXT.encode() in received[-1].body
