import logging

import pytest

from tests.service.ward import Ward


@pytest.fixture
def ward(broker, topic, tmp_path, caplog):
    caplog.set_level(logging.INFO, "stream_fs")
    ward = Ward(broker, topic, tmp_path)
    ward.create()
    return ward
