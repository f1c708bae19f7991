import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from rehit.cli import main
from rehit.config import KEYS, load_config
from rehit.errors import UserError
from rehit.policy import Upstream

SETTINGS = """\
port = 1
mode = "mark"
data_dir = "data"

[[upstream]]
name = "east"
profile = "azure"
url = "https://east.test/"
scope = "header:X-Team"
aliases = { prod = "gpt-4.1" }
"""


@pytest.fixture(autouse=True)
def empty_surroundings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("REHIT_")]:
        monkeypatch.delenv(name)


def test_defaults_are_loopback_and_the_three_public_apis():
    config = load_config(None, {})
    assert (config.host, [each.name for each in config.upstreams]) == ("127.0.0.1", ["anthropic", "openai", "gemini"])


def test_flag_beats_variable_beats_file(monkeypatch):
    Path("rehit.toml").write_text('port = 1\nmode = "mark"\ncarrier = "user"\nrewrite_signed = true')
    monkeypatch.setenv("REHIT_PORT", "2")
    monkeypatch.setenv("REHIT_MODE", "observe")
    config = load_config(None, {"port": 0, "mode": None, "slot": [], "rewrite_signed": False})
    policy = config.policy
    assert (config.port, policy.mode, policy.carrier, policy.rewrite_signed) == (0, "observe", "user", False)


@pytest.mark.parametrize("saved", [SETTINGS, "\ufeff" + SETTINGS, SETTINGS.replace("\n", "\r\n")])
def test_file_is_read_as_editors_save_it(tmp_path, saved):
    (tmp_path / "my.toml").write_bytes(saved.encode())
    config = load_config(tmp_path / "my.toml", {})
    east = Upstream(
        name="east", profile="azure", url="https://east.test", scope="header:x-team", aliases={"prod": "gpt-4.1"}
    )
    assert (config.port, config.data_dir, config.upstreams) == (1, tmp_path / "data", (east,))


def test_variables_hold_lists_and_switches(monkeypatch):
    monkeypatch.setenv("REHIT_UPSTREAM", "anthropic, local:vllm=http://localhost:8000/v1")
    monkeypatch.setenv("REHIT_SLOT", "heading:User profile\nregex:a{1,2}")
    monkeypatch.setenv("REHIT_REWRITE_SIGNED", "1")
    monkeypatch.setenv("REHIT_SERVICE_HOST", "set by Kubernetes")
    config = load_config(None, {})
    assert [(each.name, each.profile) for each in config.upstreams] == [("anthropic", "anthropic"), ("local", "vllm")]
    assert (config.policy.slots, config.policy.rewrite_signed) == (("heading:User profile", "regex:a{1,2}"), True)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("prot = 1", "unknown key 'prot'; did you mean 'port'"),
        ("port = 70000", "rehit.toml: port: expected"),
        ("port = ", "rehit.toml: .*line 1|rehit.toml: .*end of document"),
        ('slot = ["regex:("]', "rehit.toml: slot: "),
        ('[[upstream]]\nprofile = "openai"\nalias = 1', "unknown field `alias`"),
        ('[[upstream]]\nprofil = "openai"', "unknown field `profil`"),
        ('[[upstream]]\nprofile = "openai"\nscope = "team"', "scope must be"),
        ('upstream = "v1:openai"', "cannot be a mount"),
        ('upstream = ["openai", "openai"]', "two upstreams are named 'openai'"),
        ('upstream = "vllm=localhost:8000"', "the URL of vllm: expected http"),
        ('upstream = "vllm=http://localhost:port"', "the URL of vllm"),
        ('tls_key = "key.pem"', "needs --tls-cert"),
    ],
)
def test_bad_setting_is_named(text, named):
    Path("rehit.toml").write_text(text)
    with pytest.raises(UserError, match=named):
        load_config(None, {})


@pytest.mark.parametrize("flags", [{"upstream": ["openai=https://me:SECRET@host.test"]}, {"client_token": "SECRET é"}])
def test_error_does_not_repeat_a_secret(flags):
    with pytest.raises(UserError) as error:
        load_config(None, flags)
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "variable", "named"),
    [
        (["serve", "--prot", "1"], None, "--prot"),
        (["serve", "--port", "x"], None, "--port"),
        (["serve", "--port"], None, "--port"),
        (["serve", "--mode", "fast\n\x1b"], None, "--mode"),
        (["serve", "--keep", "nonsense"], None, "--keep"),
        (["serve", "--config", "missing.toml"], None, "missing.toml"),
        (["sevre"], None, "sevre"),
        (["serve"], "REHIT_PORT", "REHIT_PORT"),
        (["serve"], "REHIT_MDOE", "REHIT_MDOE"),
    ],
)
def test_bad_start_up_prints_one_line_that_names_the_cause(monkeypatch, capsys, arguments, variable, named):
    monkeypatch.setattr(sys, "argv", ["rehit", *arguments])
    if variable:
        monkeypatch.setenv(variable, "x")
    with pytest.raises(SystemExit, match="2"):
        main()
    [line] = capsys.readouterr().err.splitlines()
    assert named in line
    assert line.isprintable()


def test_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        flags = ["--port", port, "--data-dir", "data", "--upstream", f"vllm=http://127.0.0.1:{port}"]
        ended = subprocess.run(
            [sys.executable, "-m", "rehit", "serve", *flags], capture_output=True, text=True, timeout=60
        )
    [line] = ended.stderr.splitlines()
    assert (ended.returncode, f"--port {port}" in line) == (2, True)


def test_every_setting_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text(encoding="utf-8")
    assert [key for key in KEYS if f"| `{key}` |" not in manual] == []


def test_help_does_not_show_a_switch_as_taking_a_value():
    shown = subprocess.check_output([sys.executable, "-m", "rehit", "serve", "--help"], encoding="utf-8", timeout=60)
    assert "--quiet" in shown and "<bool>" not in shown
