import pytest

from tests.sources.wire import Registry


@pytest.fixture
def registry():
    with Registry() as running:
        yield running
