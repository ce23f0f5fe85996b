"""The package as people install it: into an empty environment, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.programs import require

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(requirement, environment):
    """Returns the installed package's files."""
    call(find_uv_bin(), "venv", "--python", sys.executable, environment)
    call(find_uv_bin(), "pip", "install", "--python", environment / "bin/python", requirement)
    (package,) = environment.glob("lib/*/site-packages/stream_fs")
    return {p.relative_to(package): p.read_bytes() for p in package.rglob("*") if p.is_file()}


@pytest.fixture
def repository(tmp_path):
    """A repository of the checkout as it now stands, committed or not."""
    git, copy = require("git", "git"), tmp_path / "repository"
    shutil.copytree(ROOT / "stream_fs", copy / "stream_fs")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (("init",), ("add", "."), (*author, "commit", "--no-gpg-sign", "-m", "Copy")):
        call(git, *arguments, cwd=copy)
    return copy


def test_a_wheel_and_a_git_url_install_the_same_files_and_the_demo_works(repository, tmp_path):
    call(find_uv_bin(), "build", "--python", sys.executable, repository)
    (wheel,) = repository.glob("dist/*.whl")
    from_wheel = install(wheel, tmp_path / "wheel")
    assert from_wheel == install(f"git+{repository.as_uri()}", tmp_path / "git")
    assert {Path("py.typed"), Path("event.schema.json")} <= from_wheel.keys()

    bare = {"HOME": str(tmp_path), "PATH": os.defpath}
    out = call(tmp_path / "wheel/bin/stream-fs", "demo", cwd=tmp_path, env=bare)
    assert "Found 6 of the 6 true key features" in out
    assert "<svg" in (tmp_path / "stream-fs-demo.html").read_text(encoding="utf-8")
    assert "stream-fs" in call(tmp_path / "git/bin/stream-fs", "--version", cwd=tmp_path, env=bare)
