from functools import partial

import pytest

from tests.promises import ways


@pytest.fixture(params=[ways.as_options, ways.as_variables, ways.as_file])
def given_as(request, tmp_path, monkeypatch):
    """Turns settings into arguments, once for each way of giving them."""
    return partial(request.param, directory=tmp_path, monkeypatch=monkeypatch)
