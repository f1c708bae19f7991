import gzip
import json
import lzma
import os
import threading

import pytest

from rehit.errors import UserError
from rehit.replay.log import Entry, Log, read_log, writing_log

START = 1798902245


def record(number, words="안녕하세요"):
    body = {"model": "gpt-4.1", "seed": 2**70 + 1, "messages": [{"role": "user", "content": f"{words} {number}"}]}
    return {"time": START + number, "session": f"대화 {number}", "path": "/v1/chat/completions", "body": body}


RECORDS = [record(0), record(1, "half an emoji \ud83d, a line\u2028separator"), record(2)]
CLEAN = "".join(json.dumps(each) + "\n" for each in RECORDS)


def changed(change):
    return "".join(json.dumps(each | change(each)) + "\n" for each in RECORDS)


def as_records(entries):
    return [{"time": e.time, "session": e.session, "path": e.path, "body": json.loads(e.body)} for e in entries]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "traffic.jsonl"
        path.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
        return path

    return save


FORMS = {
    "clean": CLEAN,
    "unescaped": "\n".join(json.dumps(each, ensure_ascii=False) for each in RECORDS),
    "bom": "\ufeff" + CLEAN,
    "joined files with boms": CLEAN.replace("\n", "\n\ufeff"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n  \n"),
    "array": json.dumps(RECORDS),
    "array by line": "[\n" + ",\n".join(CLEAN.splitlines()) + "\n]\n",
    "pretty array": json.dumps(RECORDS, indent=2),
    "pretty objects": "\n".join(json.dumps(each, indent=2) for each in RECORDS),
    "no line ends": CLEAN.replace("\n", ""),
    "reversed": "\n".join(reversed(CLEAN.splitlines())),
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "iso times": changed(lambda each: {"time": f"2027-01-03T00:04:0{5 + each['time'] - START}+09:00"}),
    "milliseconds": changed(lambda each: {"time": each["time"] * 1000}),
    "quoted times": changed(lambda each: {"time": str(each["time"])}),
    "full urls": changed(lambda each: {"path": "https://api.openai.com" + each["path"]}),
    "bodies as text": changed(lambda each: {"body": json.dumps(each["body"], indent=1)}),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_log_as_people_save_it_reads_like_a_clean_one(saved, form):
    assert as_records(read_log(saved(FORMS[form]))) == RECORDS


def test_equal_times_keep_their_order_in_the_file(saved):
    assert [entry.line for entry in read_log(saved(changed(lambda each: {"time": 7})))] == [1, 2, 3]


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[CLEAN], daemon=True).start()
    assert as_records(read_log(pipe)) == RECORDS


def test_a_last_line_cut_at_any_byte_is_left_out_with_a_note(saved):
    last = json.dumps({"ok": False, "n": -1.5e-7, "e": "\x01", **RECORDS[2]}, ensure_ascii=False).encode()
    for length in range(1, len(last)):
        log = Log(saved(CLEAN.encode() + last[:length]))
        assert len(list(log)) == 3 and "line 4: the last line is cut short" in log.notes[0]


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ({"model": "claude-sonnet-4-6", "messages": [{"role": "user", "content": "Hi"}]}, "/v1/messages"),
        ({"model": "alias", "system": "Rules", "messages": []}, "/v1/messages"),
        ({"model": "claude-sonnet-4-6", "messages": [{"role": "system", "content": "Hi"}]}, "/v1/chat/completions"),
        ({"model": "gpt-4.1", "input": "Hi"}, "/v1/responses"),
        ({"model": "gemini-2.5-flash", "contents": []}, "/v1beta/models/gemini-2.5-flash:generateContent"),
    ],
)
def test_bare_bodies_get_their_path_by_shape_and_nominal_times(saved, body, path):
    with pytest.warns(UserWarning, match="5 s apart"):
        entries = read_log(saved(f"{json.dumps(body)}\n" * 2))
    assert as_records(entries) == [{"time": time, "session": "", "path": path, "body": body} for time in (0, 5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "holds no requests"),
        (CLEAN.replace("}}\n", "}\n", 1), "line 1: not valid JSON"),
        (CLEAN + "Done.\n" + CLEAN, "line 4: not valid JSON"),
        (CLEAN + "42\n", "line 4: expected a JSON object"),
        (CLEAN + '{"time": 1}\n', "line 4: this is no request"),
        (CLEAN + '{"time": "01/02/2027", "body": {}}\n', "line 4: `time` is '01/02/2027'"),
        (CLEAN + '{"time": NaN, "body": {}}\n', "line 4: `time` is nan"),
        (CLEAN + '{"time": 1, "body": {}}\n', "line 4: there is no `path`"),
        (CLEAN + '{"input": "Hi"}\n', "line 4: this request has no time"),
        (CLEAN + '{"time": "2027-01-02 10:00", "input": "Hi"}\n', "line 4: this request has a time with no zone"),
        (CLEAN + '{"body":' * 100_000 + "\n", "line 4: the JSON is nested too deeply"),
        ((CLEAN + '{"time": 1, "input": "안녕"}').encode("cp949"), "line 4: not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: not UTF-8"),
        (json.dumps(RECORDS)[:-9], "line 1: not valid JSON"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_a_bad_log_is_refused_with_file_line_and_cause(saved, content, message):
    with pytest.raises(UserError, match=r"traffic\.jsonl") as error:
        read_log(saved(content))
    assert message in str(error.value)


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz", "out.jsonl.xz"])
def test_a_written_log_reads_back_the_same(saved, tmp_path, name):
    with writing_log(tmp_path / name) as write:
        for entry in read_log(saved(FORMS["bodies as text"])):
            write(entry)
    assert as_records(read_log(tmp_path / name)) == RECORDS


def test_a_written_log_holds_no_key_and_keeps_a_body_that_is_not_json(tmp_path):
    with writing_log(tmp_path / "out") as write:
        write(Entry(1, "", "/v1/messages?key=secret", b"{oops\n", {"x-api-key": "secret", "anthropic-beta": "b"}))
    assert list(read_log(tmp_path / "out")) == [Entry(1, "", "/v1/messages", b"{oops\n", {"anthropic-beta": "b"}, 1)]


def test_a_failed_run_leaves_the_old_output_alone(saved, tmp_path):
    path = saved(CLEAN)
    with pytest.raises(KeyboardInterrupt), writing_log(path):
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == (CLEAN, [path])
