import os
from pathlib import Path

import pytest
from hypothesis import settings

# Test files run side by side, and XGBoost's idle threads would spin on the other's core.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real public data. Tests that use it skip where it is absent."""
    folder = Path(os.environ.get("QTRIAGE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no public data: set QTRIAGE_DATA to the folder that holds it")
    return folder
