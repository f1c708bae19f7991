"""Cached tokens and time to first token on llama.cpp, direct and through rehit. `make e2e` installs the engine."""

import argparse
import os
import platform
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.tables import print_header, print_row
from e2e.clock_chat import Turn, chat, warm_hit_rate
from e2e.programs import MODEL, llama_server, rehit_serve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a file in the models folder of E2E_DIR, without .gguf")
    model = parser.parse_args().model
    direct, proxied = measure(model)
    print(f"{model}, {platform.machine()}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n")
    print_figures(direct, proxied)
    print()
    print_replies(direct, proxied)


def measure(model: str) -> tuple[list[Turn], list[Turn]]:
    with (
        TemporaryDirectory() as folder,
        llama_server(Path(folder, "llama"), model=model) as llama,
        rehit_serve(Path(folder, "rehit"), f"--upstream=llamacpp={llama.url}") as rehit,
    ):
        direct = chat(llama.url, stream=True)
        llama.forget()
        return direct, chat(rehit.url, stream=True)


def print_figures(*chats: list[Turn]) -> None:
    print_header("Turn", "Cached, direct", "Cached, rehit", "First token, direct", "First token, rehit")
    for number, turns in enumerate(zip(*chats, strict=True), start=1):
        counts = (f"{turn.answer.cached_tokens:,} of {turn.answer.prompt_tokens:,}" for turn in turns)
        print_row([str(number), *counts, *(first_token([turn]) for turn in turns)])
    rates = (f"{warm_hit_rate(turns):.1%}" for turns in chats)
    print_row([f"2 to {len(chats[0])}", *rates, *(f"median {first_token(turns[1:])}" for turns in chats)])


def first_token(turns: list[Turn]) -> str:
    seconds = [turn.answer.first_token_seconds for turn in turns if turn.answer.first_token_seconds is not None]
    return f"{median(seconds):.2f} s" if seconds else "no text"


def print_replies(direct: list[Turn], proxied: list[Turn]) -> None:
    print_header("Clock", "Question", "Direct", "Through rehit", labels=4)
    for turns in zip(direct, proxied, strict=True):
        print_row([turns[0].clock, turns[0].question, *(" ".join(turn.answer.text.split()) for turn in turns)])


if __name__ == "__main__":
    main()
