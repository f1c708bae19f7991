import socket

from typer.testing import CliRunner

from rehit.cli import app
from rehit.demo.run import compare_all


async def test_proxy_makes_the_shops_traffic_hit_on_every_provider_whatever_the_http_proxy(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        comparisons = await compare_all()
    assert len(comparisons) == 3
    for row in comparisons:
        assert row.direct.hit_rate < 0.05 and row.proxied.hit_rate > 0.8, row.model
        assert row.proxied.input_cost < row.direct.input_cost / 2, row.model


def test_demo_labels_its_figures_and_shows_the_moved_clock():
    output = CliRunner().invoke(app, ["demo"], catch_exceptions=False).stdout
    assert "Simulated" in output and "base_url=" in output
    assert [line[0] for line in output.splitlines() if "Current time: 2" in line] == ["-", "+"]
