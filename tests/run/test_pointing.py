"""What each client is given, and which host its requests then reach."""

import json

import pytest

from rehit.config import Config
from rehit.policy import Upstream
from rehit.proxy.routing import Router
from rehit.run.clients import launch_of, recognise
from rehit.run.routes import Routes

PROXY = "http://127.0.0.1:1"


class Run:
    def __init__(self, *command, upstreams=(), **environment):
        upstreams = upstreams or Config().upstreams
        self._router = Router(upstreams)
        self.routes = Routes(PROXY, upstreams, self._router.mount)
        launch = launch_of(command, environment, self.routes)
        self.command, self.environment, self.notes = launch.command, launch.environment, " ".join(launch.notes)

    def reaches(self, base, path=""):
        """`base` is a URL or a variable's name."""
        base = self.environment.get(base, base)
        assert base.startswith(PROXY)
        route = self._router.route(base.removeprefix(PROXY) + path)
        return route.origin + route.path


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path))

    def write(path, content):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8-sig")

    return write


@pytest.mark.parametrize(
    ("command", "name", "start"),
    [
        ("/opt/bin/claude -p codex", "Claude Code", 1),
        ("C:\\npm\\Codex.CMD exec", "Codex", 1),
        ("npx -y @openai/codex@latest exec", "Codex", 3),
        ("npx -p @google/gemini-cli gemini", "Gemini CLI", 4),
        ("npm exec opencode-ai -- run", "OpenCode", 4),
        ("pnpm dlx @earendil-works/pi-coding-agent", "Pi", 3),
        ("node node_modules/@openai/codex/bin/codex.js", "Codex", 2),
        ("python pi.py claude", "The command", 1),
        ("npm run claude", "The command", 1),
        ("npx", "The command", 1),
    ],
)
def test_a_client_is_recognised_by_its_name_path_or_package(command, name, start):
    client, found = recognise(command.split())
    assert (client.name, found) == (name, start)


def test_a_script_reaches_the_three_public_apis():
    run = Run("python")
    for path in ("/v1/messages", "/messages"):
        assert run.reaches("ANTHROPIC_BASE_URL", path) == "https://api.anthropic.com/v1/messages"
    assert run.reaches("OPENAI_BASE_URL", "/responses") == "https://api.openai.com/v1/responses"
    assert run.reaches("GOOGLE_GEMINI_BASE_URL", "/v1beta/x") == "https://generativelanguage.googleapis.com/v1beta/x"


def test_a_base_url_that_is_set_beats_a_configured_upstream():
    other = Upstream(name="openai", profile="openai", url="https://other.example")
    run = Run("python", upstreams=[other], OPENAI_BASE_URL="https://gateway.example/v1beta/openai/")
    assert run.reaches("OPENAI_BASE_URL", "/responses") == "https://gateway.example/v1beta/openai/responses"


def test_a_sole_upstream_gets_no_other_providers_keys():
    run = Run("python", upstreams=[Upstream(name="r", profile="openrouter", url="https://router.example/api/v1")])
    assert run.reaches("OPENAI_BASE_URL", "/responses") == "https://router.example/api/v1/responses"
    assert run.reaches("ANTHROPIC_BASE_URL", "/v1/messages") == "https://api.anthropic.com/v1/messages"
    assert run.reaches(run.routes.stand_in("https://api.openai.com"), "/v1/x") == "https://api.openai.com/v1/x"


def test_a_base_url_in_a_dotenv_file_or_under_another_name_is_not_overruled(write):
    write(".env", 'export ANTHROPIC_BASE_URL="https://gateway.example"\r\nGOOGLE_GEMINI_BASE_URL=\r\nA=b')
    run = Run("python", OPENAI_API_BASE="https://old.example/v1")
    assert not {"ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"} & run.environment.keys() and ".env" in run.notes
    assert run.reaches("OPENAI_API_BASE") == "https://old.example/v1" and run.reaches("GOOGLE_GEMINI_BASE_URL")


@pytest.mark.parametrize("url", ["https://me:secret@gateway.example", "http://[secret", "http://host:secret"])
def test_a_base_url_that_cannot_be_chained_is_left_alone_and_not_shown(url):
    run = Run("python", OPENAI_BASE_URL=url)
    assert run.environment["OPENAI_BASE_URL"] == url and "OPENAI_BASE_URL" in run.notes and "secret" not in run.notes


def test_an_http_proxy_is_bypassed_for_our_port():
    run = Run("python", HTTPS_PROXY="http://proxy.example", NO_PROXY="intranet")
    assert run.environment["no_proxy"] == run.environment["NO_PROXY"] == "intranet,127.0.0.1"


def test_tool_search_is_kept_on_only_where_it_was_on(write):
    assert Run("claude").environment["ENABLE_TOOL_SEARCH"] == "true"
    assert "ENABLE_TOOL_SEARCH" not in Run("claude", ANTHROPIC_BASE_URL="https://gateway.example").environment
    assert Run("claude", ENABLE_TOOL_SEARCH="false").environment["ENABLE_TOOL_SEARCH"] == "false"


def test_claude_codes_inline_settings_survive_the_override(write):
    write(".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": "https://gateway.example/a"}})
    run = Run("claude", '--settings={"model": "opus", "env": {"A": "b"}}')
    settings = json.loads(run.command[1].removeprefix("--settings="))
    assert (settings["model"], settings["env"]["A"]) == ("opus", "b")
    assert run.reaches(settings["env"]["ANTHROPIC_BASE_URL"]) == "https://gateway.example/a"


def test_a_projects_base_url_is_followed_only_once_claude_code_trusts_the_folder(write, tmp_path):
    write("project/.claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": "https://project.example"}})
    run = Run("claude")
    assert (run.command, run.environment) == (["claude"], {}) and "does not trust" in run.notes
    assert Run("claude", "--setting-sources", "user").reaches("ANTHROPIC_BASE_URL") == "https://api.anthropic.com/"
    write(".claude.json", {"projects": {str(tmp_path / "project"): {"hasTrustDialogAccepted": True}}})
    run = Run("claude")
    assert run.reaches(json.loads(run.command[2])["env"]["ANTHROPIC_BASE_URL"]) == "https://project.example/"


@pytest.mark.parametrize(("program", "file"), [("claude", ".claude/settings.json"), ("codex", ".codex/config.toml")])
def test_settings_that_cannot_be_read_leave_the_client_direct(write, program, file):
    write(file, "{ broken")
    run = Run(program)
    assert (run.command, run.environment) == ([program], {}) and file in run.notes


def test_codex_is_chained_to_the_provider_of_its_profile_and_overrides(write):
    write(".codex/config.toml", 'model_provider = "a"\nmodel_providers.a.base_url = "https://a.example/v1"')
    write(".codex/work.config.toml", 'model_provider = "b"\n[model_providers.b]\nbase_url = "https://b.example/v1"')
    run = Run("codex", "-p", "work")
    key, _, url = run.command[2].partition("=")
    assert (key, run.reaches(url)) == ("model_providers.b.base_url", "https://b.example/v1")
    run = Run("codex", "exec", "-c", "model_providers.a.base_url=https://c.example", "hello")
    assert run.reaches(run.command[5].partition("=")[2]) == "https://c.example/" and run.command[6] == "hello"


def test_a_chatgpt_login_is_not_sent_to_the_public_api(write):
    write(".codex/auth.json", {"auth_mode": "chatgpt", "OPENAI_API_KEY": "dummy", "tokens": {}})
    run = Run("codex", OPENAI_API_KEY="dummy")
    assert run.command == ["codex"] and "ChatGPT" in run.notes


def test_hooks_join_what_the_user_has_set():
    run = Run("opencode", OPENCODE_CONFIG_CONTENT='{"model": "m", "plugin": ["mine"]}')
    settings = json.loads(run.environment["OPENCODE_CONFIG_CONTENT"])
    assert (settings["model"], settings["plugin"][0], len(settings["plugin"])) == ("m", "mine", 2)
    assert Run("gemini", NODE_OPTIONS="--no-warnings").environment["NODE_OPTIONS"].startswith("--no-warnings --import")
    assert Run("pi", "install", "x").command == ["pi", "install", "x"]
