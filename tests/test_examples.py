"""Runs each example as a user would: in its own process, with no key and an empty home."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, home, *arguments):
    env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    env |= {"HOME": str(home), "USERPROFILE": str(home)}
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, env=env, cwd=home, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("name", "shows", "requests", "least_hit_rate"),
    [
        ("health_coach.py", "+09:00 (Asia/Seoul)", 12, 85),
        ("claude_agent.py", "reorder 60", 9, 75),
        ("batch_classifier.py", "oven/broken", 24, 85),
    ],
)
def test_example_hits_the_simulated_cache_and_leaves_no_file(name, shows, requests, least_hit_rate, tmp_path):
    done = run(name, tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert shows in done.stdout and "$0.0000" not in done.stdout
    hit_rate = re.search(rf"^Simulated: {requests} requests, hit rate (\d+)%", done.stdout, re.MULTILINE)
    assert int(hit_rate[1]) >= least_hit_rate
    assert not list(tmp_path.iterdir())


def test_real_run_without_a_key_names_the_variable(tmp_path):
    done = run("claude_agent.py", tmp_path, "--real")
    assert done.returncode == 2
    assert "--real needs ANTHROPIC_API_KEY" in done.stderr
