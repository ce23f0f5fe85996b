import subprocess
import sys

PROGRAM = """
import signal, time
from stream_fs.cli import app, main

class Interrupted:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

@app.command()
def wait():
    Interrupted()
    time.sleep(30)

signal.signal(signal.SIGINT, signal.default_int_handler)
main(["wait"])
"""


def test_an_interrupt_that_lands_in_a_finalizer_still_ends_the_command():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 130
    assert "Traceback" not in done.stderr
