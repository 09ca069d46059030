import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run the kernels compiled unless they ask otherwise, whatever ran before them.
os.environ.setdefault("LEANBN_KERNELS", "compiled")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of published networks and files beside the checkout, which is optional."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the folder of published networks is not beside the checkout")
    return folder
