"""`rehit pi`: the extension for the Pi coding agent."""

from typing import Annotated

import typer

from rehit.config import load_config
from rehit.pi.paths import extension_folder

app = typer.Typer(help="Install or remove the extension for the Pi coding agent.")

_GATEWAY = "local (default) starts one on demand; a URL names one that you run; none leaves Pi's routes alone."


@app.command()
def install(gateway: Annotated[str | None, typer.Option(metavar="WHERE", help=_GATEWAY)] = None) -> None:
    """Route Pi through a gateway, and send its system prompt there once."""
    from rehit.pi.install import install

    _tell(install(extension_folder(), gateway))


@app.command()
def uninstall() -> None:
    """Undo the installation. This removes the extension's settings and statistics too."""
    from rehit.pi.install import uninstall

    _tell(uninstall(extension_folder()))


@app.command(hidden=True)
def gateway(origin: str, provider: str) -> None:
    """Print a gateway's URL, and serve until standard input closes. The extension runs this."""
    from rehit.pi.gateway import serve_pi

    serve_pi(load_config(None, {}), origin, provider)


def _tell(notes: list[str]) -> None:
    from rehit.report.text import printable

    print(*map(printable, notes), sep="\n")
