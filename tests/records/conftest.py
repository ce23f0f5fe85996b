import pytest

from tests.records.wire import Registry


@pytest.fixture
def registry():
    with Registry() as running:
        yield running
