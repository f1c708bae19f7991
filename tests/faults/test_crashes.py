import sys

import pytest

from benchmarks.crashes import FAULTS, crash


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
async def test_kills_under_load_refuse_no_signed_conversation_and_leave_no_text(tmp_path):
    counts = await crash(tmp_path, kills=3)
    assert {fault: counts[fault] for fault in FAULTS} == dict.fromkeys(FAULTS, 0)
    assert counts["kills"] == 3 and counts["moved turns that followed a kill"] > 0
