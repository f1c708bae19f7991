"""The command line. Each command is a module that parses, calls and prints."""

import sys
from typing import Annotated, Any, NoReturn

import typer

from rehit.cli import check, demo, explain, pi, replay, report, run, serve, verify, warm
from rehit.errors import UserError

# Typer's own tracebacks can show local variables, which may hold keys and prompts.
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(demo.demo)
app.command()(serve.serve)
app.command(context_settings=run.CONTEXT)(run.run)
app.command()(replay.replay)
app.command()(explain.explain)
app.command()(check.check)
app.command()(report.report)
app.command()(verify.verify)
app.command()(warm.warm)
app.add_typer(pi.app, name="pi")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rehit {version('rehit')}")
        raise typer.Exit


@app.callback()
def _rehit(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Make LLM prompt caches hit, without changing what the model is told."""


def _unlabel_switches(command: Any) -> None:
    """Typer's help puts `<bool>` after a switch, as if it took a value."""
    for parameter in command.get_params(typer.Context(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for each in getattr(command, "commands", {}).values():
        _unlabel_switches(each)


def main() -> NoReturn:
    command = typer.main.get_command(app)
    _unlabel_switches(command)
    try:
        sys.exit(command(sys.argv[1:] or ["--help"], prog_name="rehit", standalone_mode=False))
    except UserError as error:
        _fail(str(error), 2)
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except typer.Abort:
        _fail("interrupted", 130)


def _fail(message: str, status: int) -> NoReturn:
    line = " ".join(message.splitlines())
    print("rehit:", "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=sys.stderr)
    sys.exit(status)
