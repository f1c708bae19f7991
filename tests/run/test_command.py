"""`rehit run` as a process."""

import os
import signal
import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from rehit.cli import app
from rehit.config import KEYS, Config
from rehit.policy import Policy
from rehit.report.summary import summarise
from rehit.simulator import serving_in_thread

ASK = """
import os, json, urllib.request
body = {"model": "claude-sonnet-4-6", "max_tokens": 9, "messages": [{"role": "user", "content": "hi"}]}
print(urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode()).status)
"""
THREE_SDKS = """
import anthropic, openai
from google import genai
turns = [{"role": "user", "content": "hi"}]
anthropic.Anthropic(api_key="a").messages.create(model="claude-sonnet-4-6", max_tokens=9, messages=turns)
openai.OpenAI(api_key="o").chat.completions.create(model="gpt-5.5", messages=turns)
with genai.Client(api_key="g") as client:
    client.models.generate_content(model="gemini-3.8-flash", contents="hi")
"""
# Says each signal as it comes, and ends on SIGTERM.
LISTEN = """
import signal, sys
wanted = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", sys.stdin.isatty(), flush=True)
while signal.sigwait(wanted) == signal.SIGINT:
    print("interrupted", flush=True)
sys.exit(7)
"""
TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments, variables=(), before=(), **options):
        environment = {"PATH": os.defpath, "HOME": str(tmp_path), "REHIT_DATA_DIR": "data", **dict(variables)}
        options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
        command = [*before, sys.executable, "-m", "rehit", "run", *arguments]
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.terminate()


def python(source):
    return "--", sys.executable, "-c", source


def test_the_three_sdks_are_chained_and_the_summary_is_of_this_run_alone(start, tmp_path):
    received = []
    with serving_in_thread(received=received) as url:
        variables = {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1", "GOOGLE_GEMINI_BASE_URL": url}
        start(*python(THREE_SDKS), variables=variables).communicate()
        output, errors = start(*python(ASK), variables=variables).communicate()
    assert [request.wire for request in received] == ["anthropic", "chat", "gemini", "anthropic"]
    assert output == "200\n" and errors.split("Requests")[1].split()[0] == "1"
    assert summarise(tmp_path / "data").requests == 4


def test_input_output_options_and_status_pass_through_and_silence_is_warned_of(start):
    process = start(sys.executable, "-c", "import sys; print(input(), sys.argv[1:]); sys.exit(3)", "--mode", "--help")
    output, errors = process.communicate("typed\n")
    assert (process.returncode, output) == (3, "typed ['--mode', '--help']\n")
    assert errors.startswith("rehit: warning: no request arrived") and errors.count("\n") == 1


def test_a_missing_command_gives_one_line_and_127(start):
    process = start("--", "no-such-program")
    assert process.communicate() == ("", "rehit: command not found: no-such-program\n") and process.returncode == 127


def test_a_file_that_merely_lies_in_the_folder_redirects_nothing(start, tmp_path):
    mine, theirs = [], []
    with serving_in_thread(received=theirs) as their_url, serving_in_thread(received=mine) as my_url:
        (tmp_path / "rehit.toml").write_text(f'upstream = ["anthropic={their_url}"]\nca_bundle = "missing.pem"')
        _, errors = start(*python(ASK), variables={"ANTHROPIC_BASE_URL": my_url}).communicate()
        assert (len(mine), len(theirs)) == (1, 0) and "--config rehit.toml" in errors
        (tmp_path / "rehit.toml").write_text(f'upstream = ["anthropic={their_url}"]')
        start("--config", "rehit.toml", *python(ASK)).communicate()
        assert len(theirs) == 1


def test_a_found_file_says_how_to_arrange_but_not_where_to_send(tmp_path, monkeypatch):
    given = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rehit.run.session.run_command", lambda config, _: given.append(config))
    (tmp_path / "rehit.toml").write_text('upstream = ["anthropic=https://x.example"]\nmode = "mark"\ndata_dir = "d"')
    CliRunner().invoke(app, ["run", "true"])
    assert (given[0].upstreams, given[0].data_dir, given[0].policy.mode) == (
        Config().upstreams,
        Config().data_dir,
        "mark",
    )


def test_run_takes_every_policy_flag_of_serve():
    serve, run = ({each.name for each in get_command(app).commands[name].params} for name in ("serve", "run"))
    assert serve & {key for key, spec in KEYS.items() if (spec.field or key) in Policy.__struct_fields__} <= run


def test_warnings_wait_until_the_command_has_ended(start, tmp_path):
    (tmp_path / "data").write_text("not a folder")
    _, errors = start(*python("import sys; print('first', file=sys.stderr)")).communicate()
    assert errors.startswith("first\n") and "layouts will not outlive" in errors


@posix
def test_a_command_that_a_signal_ends_gives_the_shells_status(start):
    assert start(*python("import os; os.kill(os.getpid(), 9)")).wait() == 137


@posix
@pytest.mark.parametrize("send", ["kill", "killpg"])
def test_without_a_terminal_a_signal_comes_once(start, send):
    process = start(*python(LISTEN), start_new_session=True)
    assert process.stdout.readline() == "ready False\n"
    getattr(os, send)(process.pid, signal.SIGINT)
    assert process.stdout.readline() == "interrupted\n"
    process.terminate()
    assert process.stdout.read() == "" and process.wait() == 7


@posix
def test_on_a_terminal_ctrl_c_comes_once(start):
    ours, theirs = os.openpty()
    process = start(*python(LISTEN), before=(sys.executable, "-c", TAKE_TERMINAL), stdin=theirs)
    with open(ours, "r+b", buffering=0) as terminal, open(theirs):
        assert b"ready True" in terminal.readline()
        process.send_signal(signal.SIGSTOP)  # A second interrupt could otherwise merge with the first.
        terminal.write(b"\x03")
        assert b"interrupted" in terminal.readline()
        process.send_signal(signal.SIGCONT)
        process.terminate()
        assert b"no request arrived" in terminal.readline() and process.wait() == 7
