"""System programs that some tests need."""

import os
import shutil
import socket

import pytest


def require(program: str, package: str) -> str:
    """The program's path. Without it a test skips, or fails under CI=true."""
    path = shutil.which(program)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{program} is not installed: install {package}.")
    return path


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
