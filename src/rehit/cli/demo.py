"""`rehit demo`: before and after, with no key."""

from pathlib import Path

from rehit.cli import options


def demo(html: options.HtmlFile = None) -> None:
    """Send sample traffic to a simulated provider, direct and through the proxy. Needs no key."""
    import asyncio

    from rehit.demo.run import compare_all
    from rehit.demo.show import print_demo
    from rehit.report.text import plain_console

    if html:
        _write_dashboard(html)
    else:
        print_demo(asyncio.run(compare_all()), plain_console())


def _write_dashboard(html: Path) -> None:
    import asyncio
    from tempfile import TemporaryDirectory

    from rehit.dashboard.files import write_files
    from rehit.demo.day import NOTE, record_day
    from rehit.report.text import printable
    from rehit.report.window import ALL_TIME

    with TemporaryDirectory() as folder:
        asyncio.run(record_day(Path(folder)))
        write_files([Path(folder)], ALL_TIME, html, note=NOTE)
    print(f"Wrote {printable(str(html))}: a simulated day through the real proxy. Open it in a browser.")
