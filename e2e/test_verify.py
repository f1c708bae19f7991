import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from e2e.clock_chat import system_prompt
from e2e.programs import MODEL

pytestmark = pytest.mark.llama_flags("--flash-attn", "off")

FACTS = "Your name is Marlowe. The library is in the town of Ashford. The head librarian is called Beatrice."
QUESTIONS = """question,expected
What is your name?,Marlowe
In which town is the library?,Ashford
What is the head librarian called?,Beatrice
"""


@pytest.fixture
def verify(llama, tmp_path):
    system = f"{system_prompt(datetime.now(UTC).replace(hour=9, minute=5), subjects=4)}\n{FACTS}"
    messages = [{"role": "system", "content": system}, {"role": "user", "content": "Hello."}]
    (tmp_path / "sample.json").write_text(json.dumps({"model": MODEL, "max_tokens": 24, "messages": messages}))
    (tmp_path / "questions.csv").write_text(QUESTIONS)

    def run(*flags):
        command = [sys.executable, "-m", "rehit", "verify", "sample.json", "--questions=questions.csv", "--json"]
        command += [f"--upstream=llamacpp={llama.url}", *flags]
        ended = subprocess.run(command, cwd=tmp_path, env={"HOME": str(tmp_path)}, capture_output=True, check=False)
        assert ended.stdout, ended.stderr
        return ended.returncode, json.loads(ended.stdout)

    return run


def test_moved_values_pass(verify):
    status, result = verify()

    assert (status, result["changes"]) == (0, ["moved-recognised"])
    assert result["rewritten"] >= result["original"] >= 2
    assert [row["rewritten"]["right"] for row in result["rows"] if row["source"] == "moved"] == [True]


def test_gateway_dedup_passes(verify):
    status, result = verify("--dedup")

    assert status == 0
    assert "deduped" in result["changes"]
    assert result["rewritten"] >= result["original"] >= 2


def test_stateful_fails_because_llama_cpp_keeps_no_prompt(verify):
    status, result = verify("--stateful")

    assert (status, result["rewritten"]) == (1, 0)
    assert result["original"] >= 2
