import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest
from msgspec.structs import replace
from proxy_rig import ask, config_for, providing, request, response, sending
from shop import RULES, SHAPES, entry, system
from simulated import MARK, claude, prose, text, user

import rehit
from rehit.policy import Policy
from rehit.proxy import running
from rehit.replay import replay
from rehit.simulator import Simulator, serving
from rehit.simulator.server import serving_in_thread

NOW = 1_798_900_000
COALESCE = Policy(coalesce=True)


def marked(number, rules=RULES):
    return claude(user(f"Question {number}"), system=[text(rules, cache_control=MARK)])


def raw(number):
    return request(body=json.dumps(marked(number)[1]).encode())


def proxy(url, data_dir, **policy):
    return running(replace(config_for(url, data_dir), policy=Policy(**policy)))


@pytest.mark.parametrize(("coalesce", "writes"), [(True, 1), (False, 32)])
async def test_parallel_requests_through_the_proxy(tmp_path, coalesce, writes):
    async with serving(Simulator(latency=1.5)) as provider, proxy(provider, tmp_path, coalesce=coalesce) as url:
        answers = await asyncio.gather(*(ask(url, raw(number)) for number in range(32)))

    usages = [answer.json()["usage"] for answer in answers]
    assert sum(usage["cache_creation_input_tokens"] > 0 for usage in usages) == writes
    assert sum(usage["cache_read_input_tokens"] > 0 for usage in usages) == 32 - writes


@pytest.mark.parametrize("shape", ["anthropic", "chat", "responses", "older-chat", "gemini"])
def test_waiters_read_although_the_caller_marks_nothing_and_has_a_clock(shape):
    entries = [entry(SHAPES[shape](system(NOW), f"Question {n}"), NOW + n / 1000) for n in range(32)]

    rows = replay(entries, COALESCE).rows

    assert [row.optimized.cache_read_tokens > 4000 for row in rows] == [False] + [True] * 31
    assert not any(row.optimized.cache_write_tokens for row in rows[1:])
    assert not any(row.restraint == "budget" for row in rows)


def test_only_requests_on_a_cold_prefix_that_another_is_writing_are_held():
    requests = [(marked(0), 0), (marked(1), 0.1), (marked(2, prose("other")), 0.2), (marked(3), 5), (marked(4), 5.1)]
    emitted = []

    replay([entry(each, at) for each, at in requests], COALESCE, emit=emitted.append)

    assert [each.time for each in emitted] == [0, 0.2, 1, 5, 5.1]


def test_wait_is_bounded():
    emitted = []

    result = replay([entry(marked(n), n) for n in range(2)], COALESCE, delay=60, emit=emitted.append)

    assert [each.time for each in emitted] == [0, 11]
    assert result.optimized.cache_read_tokens == 0


@pytest.mark.parametrize("ending", ["refused", "cut", "caller leaves"])
async def test_waiters_are_released_when_the_first_fails(tmp_path, ending):
    arrived, fail = asyncio.Event(), asyncio.Event()

    async def reply(reader, writer):
        if arrived.is_set():
            return writer.write(response())
        arrived.set()
        await (reader.read() if ending == "caller leaves" else fail.wait())
        return writer.write(response(b"{}", "529 Overloaded")) if ending == "refused" else writer.close()

    async with providing() as provider, proxy(provider.url, tmp_path, coalesce=True, coalesce_seconds=600) as url:
        provider.reply = reply
        async with sending(url, raw(0)) as (_, first):
            await arrived.wait()
            waiters = asyncio.gather(*(ask(url, raw(number)) for number in range(1, 4)))
            await asyncio.sleep(0.2)
            assert len(provider.requests) == 1
            first.close() if ending == "caller leaves" else fail.set()
            assert [answer.status for answer in await waiters] == [200] * 3


def test_threads_of_a_wrapped_client_make_one_write():
    with serving_in_thread(Simulator(latency=0.5)) as url, ThreadPoolExecutor(8) as pool:
        client = anthropic.Anthropic(base_url=url, api_key=str(time.time()))
        wrapped = rehit.wrap(client, profile="anthropic", coalesce=True, store="memory")
        answers = list(pool.map(lambda number: wrapped.messages.create(**marked(number)[1]), range(8)))

    assert sum(answer.usage.cache_read_input_tokens > 0 for answer in answers) == 7
