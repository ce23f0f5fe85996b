import json
import subprocess

import pytest

from tests.deploy.stack import ROOT
from tests.programs import require


@pytest.fixture(scope="session")
def services():
    """The compose file's services, as `docker-compose config` reads them."""
    compose = require("docker-compose", "Docker Compose (conda-forge package docker-compose)")
    command = [compose, "config", "--format", "json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]
