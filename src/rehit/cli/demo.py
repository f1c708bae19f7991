"""`rehit demo`: before and after, with no key."""


def demo() -> None:
    """Send sample traffic to a simulated provider, direct and through the proxy. Needs no key."""
    import asyncio

    from rehit.demo.run import compare_all
    from rehit.demo.show import print_demo
    from rehit.report.text import plain_console

    print_demo(asyncio.run(compare_all()), plain_console())
