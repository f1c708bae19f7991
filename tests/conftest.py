from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def workloads():
    folder = Path(__file__).resolve().parents[2] / "shared" / "workloads"
    if not folder.is_dir():
        pytest.skip("the public workloads are not in ../shared/workloads")
    return folder
