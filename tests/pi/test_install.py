import json

import pytest

from rehit.config import Config
from rehit.errors import UserError
from rehit.pi.gateway import upstream_for
from rehit.pi.install import install, uninstall
from rehit.policy import Upstream

MODELS = b'\xef\xbb\xbf// Mine.\r\n{"providers": {"anthropic": {"baseUrl": "https://corp.example",},}}'
OURS = "extensions/system-prompt-dedup"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / ".pi/agent" / OURS


def tree(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"models.json": MODELS, "settings.json": b"{}", "extensions/other.ts": b"x"},
        {f"{OURS}/index.ts": b"theirs", f"{OURS}/config.json": b"{}", f"{OURS}/dedup-stats.jsonl": b"{}"},
    ],
)
def test_uninstall_leaves_the_home_as_it_was(tmp_path, folder, files):
    for name, data in files.items():
        write(tmp_path / ".pi/agent" / name, data)
    before = tree(tmp_path)
    install(folder, None)
    installed = tree(tmp_path)
    assert b"before_provider_request" in installed[folder / "index.ts"]
    assert all(installed[path] == data for path, data in before.items() if folder not in path.parents)
    install(folder, None)
    assert tree(tmp_path) == installed
    (folder / "dedup-stats.jsonl").write_text("{}")
    for _ in range(2):
        uninstall(folder)
        assert tree(tmp_path) == before


def test_installing_again_keeps_the_settings_and_the_gateway(folder):
    install(folder, "https://gateway.example/")
    mine = b'\xef\xbb\xbf{\r\n"force_interval": "5", // Mine.\r\n"note": "a//b,}",}'
    write(folder / "config.json", mine)
    install(folder, None)
    assert (folder / "config.json").read_bytes() == mine
    assert json.loads((folder / "install.json").read_text())["gateway"] == "https://gateway.example"


def test_uninstall_keeps_a_file_that_the_user_added(folder):
    install(folder, None)
    write(folder / "rehit.toml", b"")
    assert "rehit.toml" in uninstall(folder)[-1]
    assert [path.name for path in folder.iterdir()] == ["rehit.toml"]


@pytest.mark.parametrize(
    ("config", "gateway", "cause"),
    [
        (b'{"force_on_change": false}', None, "stale prompt"),
        (b'{"force_interval": -1}', None, "force_interval"),
        (b"{", None, "not JSON"),
        ("{}".encode("utf-16"), None, "not UTF-8"),
        (b"{}", "gateway.example", "--gateway"),
    ],
)
def test_bad_input_is_refused_before_anything_changes(tmp_path, folder, config, gateway, cause):
    write(folder / "config.json", config)
    before = tree(tmp_path)
    with pytest.raises(UserError, match=cause):
        install(folder, gateway)
    assert tree(tmp_path) == before


@pytest.mark.parametrize(
    ("origin", "provider", "profile"),
    [
        ("https://api.anthropic.com", "work", "anthropic"),
        ("https://openrouter.ai", "openai", "openrouter"),
        ("https://corp.example", "google", "gemini"),
        ("https://corp.example", "work", "generic"),
    ],
)
def test_the_upstream_is_the_base_url_that_pi_had(origin, provider, profile):
    upstream = upstream_for(Config(), origin, provider)
    assert (upstream.url, upstream.profile) == (origin, profile)


def test_a_configured_upstream_lends_its_settings():
    config = Config(upstreams=(Upstream(name="mine", profile="vllm", url="http://box:8000/v1", stateful=True),))
    assert upstream_for(config, "http://box:8000", "work").stateful
    assert not upstream_for(config, "http://box:8001", "work").stateful
