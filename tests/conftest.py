import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data; tests that need it skip without it."""
    if not os.environ.get("ROADDMG_DATA"):
        pytest.skip("ROADDMG_DATA is not set")
    return Path(os.environ["ROADDMG_DATA"]).resolve()
