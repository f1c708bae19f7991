"""rehit as users get it: in a new virtual environment outside the checkout, with none of the development packages."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]
EXTENSION = ".pi/agent/extensions/system-prompt-dedup"


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **options)
    assert ended.returncode == 0, f"{command} ended with {ended.returncode}:\n{ended.stdout}\n{ended.stderr}"
    return ended.stdout


def built_wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT)
    (wheel,) = folder.glob("rehit-*.whl")
    return wheel


def git_url(folder):
    """This installs the last commit, so it also finds a file that was never added."""
    return f"git+{CHECKOUT.as_uri()}"


@pytest.fixture(scope="module", params=[built_wheel, git_url])
def venv(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run(sys.executable, "-m", "venv", folder / "venv")
    # With PYTHONPATH, pip could take the checkout's rehit for one that is installed already.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pip = folder / "venv/bin/pip"
    run(pip, "install", "-c", CHECKOUT / "constraints.txt", request.param(folder), cwd=folder, env=variables)
    return folder / "venv"


@pytest.fixture
def as_user(tmp_path):
    return lambda *command: run(*command, cwd=tmp_path, env={"HOME": str(tmp_path)})


def test_the_demo_shows_a_saving_for_every_model(venv, as_user):
    costs = re.findall(r"\$([\d.]+) -> \$([\d.]+)", as_user(venv / "bin/rehit", "demo"))
    assert costs
    assert all(float(proxied) < float(direct) for direct, proxied in costs)


def test_pi_install_writes_the_whole_extension_and_names_its_own_python(venv, as_user, tmp_path):
    as_user(venv / "bin/rehit", "pi", "install")
    extension = tmp_path / EXTENSION
    sources = {path.name for path in (CHECKOUT / "src/rehit/pi/extension").glob("*.ts")}
    assert {path.name for path in extension.glob("*.ts")} == sources >= {"index.ts"}
    command = json.loads((extension / "install.json").read_text("utf-8"))["command"]
    assert Path(command[0]).is_relative_to(venv)
    assert "Print a gateway's URL" in as_user(*command, "--help")

    as_user(venv / "bin/rehit", "pi", "uninstall")
    assert not extension.exists()
