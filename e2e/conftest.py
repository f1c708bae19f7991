import pytest

from e2e.programs import llama_server, rehit_serve


@pytest.fixture
def llama(request, tmp_path):
    """A llama-server with an empty cache. For more flags, use `@pytest.mark.llama_flags(...)`."""
    flags = [flag for mark in request.node.iter_markers("llama_flags") for flag in mark.args]
    with llama_server(tmp_path / "llama", *flags) as server:
        yield server


@pytest.fixture
def rehit(llama, tmp_path):
    """A `rehit serve` process with default settings, ahead of `llama`."""
    with rehit_serve(tmp_path / "rehit", f"--upstream=llamacpp={llama.url}") as proxy:
        yield proxy


def pytest_configure(config):
    config.addinivalue_line("markers", "llama_flags(*flags): more arguments for the llama fixture's server")
