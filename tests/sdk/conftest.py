import os

import pytest

from rehit.simulator import serving_in_thread


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """A folder of its own also gives each test an engine that has learned nothing."""
    for name in list(os.environ):
        if name.startswith(
            ("REHIT_", "ANTHROPIC_", "OPENAI_", "AZURE_", "AWS_", "GOOGLE_", "LANGSMITH_", "LANGCHAIN_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("REHIT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "data"


@pytest.fixture
def received():
    return []


@pytest.fixture
def url(received):
    with serving_in_thread(received=received) as base:
        yield base
