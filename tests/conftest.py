import os
import uuid
from pathlib import Path

import pytest

from tests.broker import Broker


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka"), secure=True) as running:
        yield running


@pytest.fixture
def topic():
    """A name that no other test uses."""
    return f"t{uuid.uuid4().hex[:10]}"


@pytest.fixture(scope="session")
def data():
    """The directory of public tables that `STREAM_FS_DATA` names."""
    if not os.environ.get("STREAM_FS_DATA"):
        pytest.skip("Set STREAM_FS_DATA to the directory of public tables.")
    return Path(os.environ["STREAM_FS_DATA"])
