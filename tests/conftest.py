from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The public benchmark data, which lies beside the checkout where it is present at all."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "vnncomp").is_dir():
        pytest.skip("../shared is not present")
    return folder
