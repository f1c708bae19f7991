import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from e2e.clock_chat import QUESTIONS, chat, system_prompt
from e2e.programs import MODEL, rehit_serve

pytestmark = pytest.mark.llama_flags("--flash-attn", "off")

SUBJECTS = 8


@pytest.mark.parametrize("through_proxy", [False, True], ids=["before the proxy starts", "through the proxy"])
def test_first_request_after_warming_reads_the_whole_system_prompt(llama, tmp_path, through_proxy):
    saved = system_prompt(datetime.now(UTC) - timedelta(days=9), SUBJECTS)
    messages = [{"role": "system", "content": saved}, {"role": "user", "content": "Hello."}]
    (tmp_path / "sample.json").write_text(json.dumps({"model": MODEL, "messages": messages}))
    upstream, home = f"--upstream=llamacpp={llama.url}", tmp_path / "rehit"

    def warm():
        command = [sys.executable, "-m", "rehit", "warm", "sample.json", "--json", upstream, f"--data-dir={home}/data"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env={"HOME": str(tmp_path)}))

    warmed = None if through_proxy else warm()
    with rehit_serve(home, upstream) as proxy:
        warmed = warmed or warm()
        answer = chat(proxy.url, questions=QUESTIONS[:1], subjects=SUBJECTS)[0].answer

    print(warmed, answer)
    assert bool(warmed["proxy"]) == through_proxy
    assert warmed["usage"]["cache_read_tokens"] == 0
    # All that the warm-up sent but its placeholder and the template's opening of a reply.
    assert answer.cached_tokens >= warmed["usage"]["input_tokens"] - 8 > 0.8 * answer.prompt_tokens
