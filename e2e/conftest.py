import pytest

from e2e.isolation import User, is_isolated, rerun_isolated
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


@pytest.fixture
def user(tmp_path):
    """Runs real clients, in a test marked `isolated`."""
    return User(tmp_path / "home") if is_isolated() else None


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.get_closest_marker("isolated") and not is_isolated():
        rerun_isolated(pyfuncitem)
        return True
    return None


def pytest_configure(config):
    config.addinivalue_line("markers", "isolated: runs in a network namespace that has only loopback")
    config.addinivalue_line("markers", "llama_flags(*flags): more arguments for the llama fixture's server")
