import gzip

import pytest

from rehit.errors import UserError
from rehit.policy import Policy
from rehit.providers.rulebook import Rulebook
from rehit.replay.trace_file import one_after_another, read_trace
from rehit.replay.traces import replay_trace

HEADER = "session,time,input_tokens,output_tokens,reusable_prefix_tokens\n"
SONNET = "claude-sonnet-4-6"


def saved(tmp_path, content):
    path = tmp_path / "trace.csv"
    path.write_text(content, encoding="utf-8", newline="")
    return path


def ratio(path, model=SONNET, **policy):
    result = replay_trace(path, model, Policy(**policy), Rulebook())
    return result.optimized.cost / result.original.cost


def test_the_original_writes_everything_and_loses_it_after_five_minutes(tmp_path):
    path = saved(tmp_path, HEADER + "a,0,10000,5,0\na,60,12000,5,10000\na,400,13000,5,12000\n")
    original = replay_trace(path, SONNET, Policy(), Rulebook()).original
    assert (original.cache_read_tokens, original.cache_write_tokens) == (10_000, 25_000)
    assert original.cost == pytest.approx((10_000 * 0.3 + 25_000 * 3.75) / 1e6)


def test_pings_are_paid_for(tmp_path):
    path = saved(tmp_path, HEADER + "".join(f"a,{400 * n},10000,5,{10000 * bool(n)}\n" for n in range(20)))
    result = replay_trace(path, SONNET, Policy(keep_warm=True), Rulebook())
    assert result.own_cost == pytest.approx(18 * 10_000 * 0.3 / 1e6)
    assert result.pings == 18
    assert result.optimized.cost == pytest.approx(result.own_cost + sum(row.optimized.cost for row in result.rows))


def test_traces_that_each_start_at_zero_run_one_after_another(tmp_path):
    calls = read_trace(saved(tmp_path, HEADER + "a,0,9,1,0\nb,0,9,1,0\na/sub1,5,9,1,0\nb,7,9,1,9\n"))
    assert [call.session for call in one_after_another(calls)] == ["a", "a/sub1", "b", "b"]


def test_a_trace_as_a_spreadsheet_saves_it_reads_the_same(tmp_path):
    clean = HEADER + "a,0,10000,5,0\n고객,60.5,12000,5,10000\n"
    expected = read_trace(saved(tmp_path, clean))
    assert (
        read_trace(saved(tmp_path, "\ufeffMy export\n\n" + clean.replace(",", ";").replace("\n", "\r\n") + ";;\r\n"))
        == expected
    )
    (tmp_path / "trace.csv.gz").write_bytes(gzip.compress(clean.encode()))
    assert read_trace(tmp_path / "trace.csv.gz") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "a,0,9,1,0\nTotal,0,9,1,0\n", "line 3: 'Total' looks like a sum"),
        (HEADER, "holds no requests"),
        ("session,time,input_tokens\n", "line 1: a timing trace needs the column reusable_prefix_tokens"),
        (HEADER + "a,0,9,1,0\na,soon,9,1,0\n", "line 3: time is 'soon'"),
        (HEADER + "a,0,9,1,10\n", "line 2: token counts"),
        (HEADER + "a,0,12.500,1,0\n", "line 2: input_tokens is '12.500'"),
    ],
)
def test_a_bad_trace_names_its_line(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_trace(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("name", "model", "keep_warm", "limit"),
    [
        ("claude-code", SONNET, False, 0.92),
        ("claude-code", SONNET, True, 0.90),
        ("claude-code", "claude-opus-5-5", False, 0.88),
        ("claude-code", "claude-opus-5-5", True, 0.80),
        ("mooncake-conversation", SONNET, False, 0.98),
        ("mooncake-conversation", SONNET, True, 0.98),
    ],
)
def test_real_timing_costs_less_than_always_five_minutes(workloads, name, model, keep_warm, limit):
    assert ratio(workloads / "timing" / f"{name}.csv.gz", model, keep_warm=keep_warm) <= limit
