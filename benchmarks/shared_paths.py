"""Does a model on llama.cpp still give the real path under --share-paths? `make e2e` installs the engine."""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from benchmarks.tables import print_header, print_row
from e2e.programs import MODEL, llama_server, rehit_serve

MACHINES = (
    ("/home/dev1", "/srv/shop", "/"),
    ("/Users/dev2", "/Users/dev2/code/store", "/"),
    (r"C:\Users\dev3", r"D:\work\till", "\\"),
)
OUTCOMES = ("Real path", "Placeholder", "Neither")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a file in the models folder of E2E_DIR, without .gguf")
    model = parser.parse_args().model
    print_header(model, *OUTCOMES)
    with TemporaryDirectory() as folder, llama_server(Path(folder, "llama"), model=model) as llama:
        print_outcomes("Direct", llama.url)
        for flag in ("--share", "--share-paths"):
            with rehit_serve(Path(folder, flag), f"--upstream=llamacpp={llama.url}", flag) as rehit:
                print_outcomes(f"`{flag}`", rehit.url)


def print_outcomes(label: str, url: str) -> None:
    counts: Counter[str] = Counter()
    for machine in MACHINES:
        system, questions = prompt_on(*machine)
        counts.update(outcome(ask(url, system, question), path) for question, path in questions.items())
    print_row([label, *(str(counts[name]) for name in OUTCOMES)])


def prompt_on(home: str, checkout: str, separator: str) -> tuple[str, dict[str, str]]:
    """Return a system prompt, and the path that answers each question about it."""
    memory, scratch = separator.join([home, ".agent", "memory"]), separator.join([home, "scratch"])
    rules = separator.join([checkout, "AGENTS.md"])
    system = (
        "You are a coding agent. Answer with a full path and nothing else.\n"
        f"Your memory directory is `{memory}`.\nUse `{scratch}` for temporary files.\n"
        f"Instructions from: {rules}\nRun the tests before you commit.\nWorking directory: {checkout}"
    )
    return system, {
        "What is the path of your memory directory?": memory,
        "What is the path of the directory for temporary files?": scratch,
        "What is the path of the file that your instructions came from?": rules,
        "What is the path of the working directory?": checkout,
    }


def ask(url: str, system: str, question: str) -> str:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    body = {"model": "local", "messages": messages, "temperature": 0, "max_tokens": 40}
    reply = httpx2.post(f"{url}/v1/chat/completions", json=body, trust_env=False, timeout=300).raise_for_status()
    return reply.json()["choices"][0]["message"]["content"]


def outcome(answer: str, path: str) -> str:
    if path.replace("\\", "/") in answer.replace("\\", "/"):
        return "Real path"
    return "Placeholder" if "{{" in answer or "path_" in answer else "Neither"


if __name__ == "__main__":
    main()
