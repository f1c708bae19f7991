import os

import pytest


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("REHIT_"):
            monkeypatch.delenv(name)
