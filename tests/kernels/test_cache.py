"""A cached kernel is compiled again when anything that it uses changes, in whichever file."""

import shutil
import subprocess
import sys
from pathlib import Path

import stream_fs

CALLER = """
from stream_fs.kernels import inner
from stream_fs.kernels.constants import OFFSET
from stream_fs.kernels.jit import kernel

@kernel
def outer(x):
    return inner.scaled(x) + OFFSET
"""
CALLED = """
from stream_fs.kernels.jit import inlined

@inlined
def scaled(x):
    return {} * x
"""
RUN = "from stream_fs.kernels.outer import outer; print(outer(1), len(outer.stats.cache_hits))"


def test_a_change_in_another_file_reaches_a_cached_kernel(tmp_path):
    kernels = tmp_path / "stream_fs/kernels"
    kernels.mkdir(parents=True)
    (tmp_path / "stream_fs/__init__.py").touch()
    shutil.copy(Path(stream_fs.__file__).parent / "kernels/jit.py", kernels)
    (kernels / "outer.py").write_text(CALLER)

    def run(factor, offset):
        (kernels / "inner.py").write_text(CALLED.format(factor))
        (kernels / "constants.py").write_text(f"OFFSET = {offset}")
        command = [sys.executable, "-B", "-c", RUN]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.split()

    assert [run(2, 0), run(2, 0), run(3, 0), run(3, 10)] == [
        ["2", "0"],
        ["2", "1"],
        ["3", "0"],
        ["13", "0"],
    ]
