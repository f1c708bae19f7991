"""Runs the examples in the README and the manual, and follows their links."""

import gzip
import json
import lzma
import os
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import typer

from e2e.programs import rehit_serve
from rehit.cli import app
from rehit.config import load_config
from rehit.replay import replay
from rehit.replay.log import read_log
from rehit.simulator import Simulator, serving_in_thread
from rehit.store.ledger import Ledger
from rehit.store.ledger_schema import LEDGER_FILE

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
RULES = "Answer questions about parcels and refunds. " * 300
OFFLINE = ("replay", "explain", "check", "report", "demo")

# What the text around the examples takes for granted.
PRELUDE = """
import json, anthropic, openai, rehit
from anthropic import Anthropic
from google import genai
from langchain_google_genai import ChatGoogleGenerativeAI
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel

proxy_url, system = "http://127.0.0.1:8787/anthropic", "You are a health coach."
client, body = Anthropic(), json.load(open("request.json"))
tools = [rehit.TimeTool().langchain()]
model = ChatGoogleGenerativeAI(model="gemini-3.5-flash")
messages = [("user", "Hello"), ("ai", "Hello"), ("system", "Be brief."), ("user", "Well?")]
"""
# An example that only makes a client is shown to work by using it.
USE_CLIENT = """
hello = [{"role": "user", "content": "Hello"}]
if isinstance(client, Anthropic):
    assert client.messages.create(model="claude-sonnet-4-6", max_tokens=9, messages=hello).content
elif isinstance(client, openai.OpenAI):
    assert client.chat.completions.create(model="gpt-4o", messages=hello).choices
else:
    assert client.models.generate_content(model="gemini-3.5-flash", contents="Hello").text
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def examples(language):
    return [pytest.param(block, id=page.stem) for page in PAGES for block in blocks(page, language)]


def commands():
    lines = (line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines())
    return sorted({shlex.join(shlex.split(line, comments=True)) for line in lines if line.startswith("rehit ")})


def request(number):
    marked = [{"type": "text", "text": RULES, "cache_control": {"type": "ephemeral"}}]
    turns = [{"role": "user", "content": f"Where is order {number}?"}]
    return {"model": "claude-sonnet-4-6", "max_tokens": 9, "system": marked, "messages": turns}


@pytest.fixture
def folder(tmp_path):
    """Holds the files that the examples name."""
    log = "".join(json.dumps({"time": 1.8e9 + 9 * n, "body": request(n)}) + "\n" for n in range(12))
    for name in ("LOG", "log.jsonl", "requests.jsonl", "traffic.jsonl"):
        (tmp_path / name).write_text(log)
    (tmp_path / "traffic.jsonl.xz").write_bytes(lzma.compress(log.encode()))
    (tmp_path / "samples").mkdir()
    for number, name in enumerate(("request.json", "a.json", "b.json", "samples/support.json")):
        (tmp_path / name).write_text(json.dumps(request(number)))
    trace = "session,time,input_tokens,output_tokens,reusable_prefix_tokens\na,0,9000,9,0\na,60,9100,9,9000\n"
    (tmp_path / "timing.csv").write_text(trace)
    (tmp_path / "calls.csv.gz").write_bytes(gzip.compress(trace.encode()))
    for name in ("data", "alice", "bob"):
        Ledger(tmp_path / name).close()
    return tmp_path


def run(folder, *arguments, **variables):
    env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    env |= {"HOME": str(folder), "USERPROFILE": str(folder), "REHIT_DATA_DIR": str(folder / "data"), **variables}
    done = subprocess.run([sys.executable, *arguments], env=env, cwd=folder, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with serving_in_thread(Simulator()) as provider:
        upstreams = [f"--upstream={profile}={provider}" for profile in ("anthropic", "openai", "gemini")]
        with rehit_serve(tmp_path_factory.mktemp("proxy"), *upstreams) as proxy:
            yield provider, proxy.url


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_python_examples_run(page, folder, servers):
    provider, proxy = servers
    code = re.sub(r"^client = .*\)\n", lambda line: line[0] + USE_CLIENT, "\n".join(blocks(page, "python")), flags=re.M)
    keys = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), "dummy")
    urls = {"ANTHROPIC_BASE_URL": provider, "OPENAI_BASE_URL": f"{provider}/v1", "GOOGLE_GEMINI_BASE_URL": provider}
    script = (PRELUDE + code).replace("http://127.0.0.1:8787", proxy)
    run(folder, "-c", script, REHIT_UPSTREAM=f"anthropic={provider}", **keys, **urls)


@pytest.mark.parametrize("command", commands())
def test_commands_run_or_if_they_need_a_provider_parse(command, folder):
    _, name, *arguments = shlex.split(command.replace("/var/lib/rehit", "alice"))
    if name in OFFLINE or "--dry-run" in arguments:
        assert run(folder, "-m", "rehit", name, *arguments)
    else:
        typer.main.get_command(app).commands[name].make_context(name, arguments)


@pytest.mark.parametrize("text", examples("toml"))
def test_settings_load(text, folder, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "CI_ANTHROPIC_KEY", "TEAM_A_KEY", "TEAM_B_KEY"):
        monkeypatch.setenv(name, f"dummy-{name}")
    (folder / "rehit.toml").write_text(text, encoding="utf-8")
    assert load_config(folder / "rehit.toml", {}).file == folder / "rehit.toml"


@pytest.mark.parametrize("query", examples("sql"))
def test_queries_run(query, folder):
    with closing(sqlite3.connect(folder / "data" / LEDGER_FILE)) as ledger:
        assert ledger.execute(query).description


def test_the_sample_log_line_replays(folder):
    (folder / "LOG").write_text(blocks(ROOT / "docs" / "logs.md", "json")[0], encoding="utf-8")
    assert replay(read_log(folder / "LOG")).original.input_tokens


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], file


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []
