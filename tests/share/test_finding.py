import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from machines import RULES, TEAM, shared, system_on
from planned import WIRES, request_in, words


def leaves(text, **policy):
    """Return what is left of a text in the system prompt, and the first user message."""
    system = f"{RULES}\nPlatform: linux\nThen:\n{text}\nThe end."
    body = shared(request_in("anthropic", system, ["Hello"]), **policy)
    return re.search(r"Then:\n(.*)\nThe end\.", words(body["system"]), re.DOTALL)[1], words(body["messages"])


@pytest.mark.parametrize(
    ("form", "path"),
    [
        ("Your files are in {}.", "/home/dev/work"),
        ("Your files are in {}, so look there.", "/Users/Dev Two/work"),
        ("Your files are in {} and/or elsewhere.", "/home/개발자/작업"),
        ("Look (in {}) first.", r"C:\Users\Dev Two\AppData\Local"),
        ("Look in {} first.", "C:/Users/dev/work"),
        ("Look in {} first.", "/mnt/c/Users/dev/work"),
        ("Open {} now.", "file:///Users/dev/My%20Work"),
        ("Open {} now.", "file:///C:/Users/dev/work"),
        ("Memory is at `{}`.", "/srv/ci/.agent/projects/-srv-ci-my shop/memory/"),
        ("The project id is {}.", "-home-dev-src-shop"),
        ("The project id is {}.", "C--Users-dev-shop"),
        ('<rules path="{}">', r"\\server\share\my shop"),
        ("<location>{}</location>", "/app"),
        ("Use `{}` for temporary work.", "/tmp/agent"),
        ("- Examples: {} (plugins)", "/opt/my agent/examples"),
        ("You are working in {} and must stay there.", "/workspace"),
        ("The repo is at {}. Stay there.", r"D:\work dir\shop"),
        ("You are working in {}.", "/srv/builds/shop(2)"),
        ("You may write to {}.", "`/tmp`, `/home/dev/shop` and `/data`"),
    ],
)
def test_machine_path_becomes_a_placeholder(form, path):
    left, first = leaves(form.format(path))
    assert left == form.format("{{path_1}}")
    assert f"{{{{path_1}}}} = {path}\n" in first


@pytest.mark.parametrize(
    "text",
    [
        "Run /usr/bin/env or `/bin/sh`, read /etc/hosts and write to /dev/null or /tmp/out.txt.",
        r"It is in C:\Windows\System32.",
        'Quote it: mkdir "/Users/name/My Documents", or open /path/to/.config/file.',
        "Give a full path, e.g. /home/sam/notes.txt or /home/user/file.txt.",
        "Type `/memory` or /help. See https://example.com/home/dev/.well-known/x and ./src/home/dev/a, ~/.config/x.",
        "Location: /api/v1/users",
        "Platform: whichever the customer uses\nShell: prefer short commands\nStatus:\nAll is well.",
        "User: Where is my parcel?\nDate: 2020-01-01\nMemory: keep it short",
        "<env>\nAlways be polite.\n</env>",
        "# Managing memories\nSave little.",
        "# Memory\nRemember what the user tells you.",
    ],
)
def test_text_that_is_the_same_for_everyone_stays(text):
    assert leaves(text)[0] == text


@pytest.mark.parametrize(
    "item",
    [
        "<env>\n  Working directory: /srv/a b\n  Anything: else\n</env>",
        "<cwd>\n/srv/shop\n</cwd>",
        " - Primary working directory: C:\\shop\r\n - OS Version: Windows 11 Pro\r\n - Shell: pwsh",
        "Current branch: x\n\nGit user: Dev Two\n\nStatus:\n M a.py\n?? b c\n\nRecent commits:\n0123abc Fix it",
        "My operating system is: darwin\nToday's date is Sat Jan 2 2027",
        "- **Workspace Directories:**\n  - /srv/a\n  - /srv/b",
        "/srv/shop/\n├───a.py\n└───b/",
        "# Memory\n\nYou keep notes at `/home/dev/.agent/memory/`.\n\n## How\nOne fact a file.",
        "- Memory file: /home/dev/notes.md\n- User: Dev Two\n- Date: 2027-01-02\n- Machine: box-1",
        "Branch: main\nGit status: 2 files modified",
        "Current time is 07:41:44. Today's date is 2027-01-02.",
        "# Saved memories\n- Prefers tabs.",
    ],
)
def test_whole_item_moves_under_plain_share(item):
    left, first = leaves(f"{item}\n# Next", share=True, share_paths=False)
    assert left == "{{machine_2}}\n# Next"
    assert f"{{{{machine_2}}}} =\n{item}\n" in first


def test_plain_share_leaves_a_path_in_a_sentence():
    assert leaves("Look in /home/dev/work.", share=True, share_paths=False)[0] == "Look in /home/dev/work."


def test_workspace_is_known_wherever_it_is_named():
    left, _ = leaves("cwd: /srv/ci/my shop\nCommands run in /srv/ci/my shop by default.")
    assert left == "{{machine_2}}\nCommands run in {{path_1}} by default."


def test_kept_span_stays():
    assert leaves("Look in /home/dev/work.", keep=("regex:^Look.*",))[0] == "Look in /home/dev/work."


LINES = [
    line for machine in TEAM for line in system_on(machine).splitlines() if len(line) < 200 and "efund" not in line
]
ODD = [
    "\n",
    "\n\n",
    " ",
    "`",
    ", ",
    "<env>",
    "</env>",
    "<system-reminder>",
    "</system-reminder>",
    "{{path_1}}",
    "\r",
    "/",
]
TEXTS = st.lists(st.sampled_from([*dict.fromkeys(LINES), *ODD * 3, "x-anthropic-billing-header: 1"]), max_size=12).map(
    "".join
)


@settings(max_examples=150, deadline=None)
@given(st.sampled_from(WIRES), TEXTS, TEXTS, st.booleans())
def test_any_mixture_can_be_restored_and_keeps_its_opening(wire, system, first, paths):
    policy = {"share": True, "share_paths": paths}
    lines = [f"{first}Go."], [f"{first}Go.", "Done.", "</machine_values> /home/dev/x"]
    early, late = (shared(request_in(wire, f"{system}.", each), **policy) for each in lines)
    field = next(name for name in ("messages", "input", "contents") if name in early)
    assert words(late[field][:-2]) == words(early[field])
    assert words(late[field][-1]) == lines[1][-1]
