"""`stream-fs` in processes of its own, forked from one that has already loaded the kernels."""

import multiprocessing
import os
import signal
from importlib import import_module

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests.service.warm"])


def start(arguments, output, *, crash=None):
    """Standard output and error go to the file `output`. `crash` is as for `_arm`."""
    process = CONTEXT.Process(target=_main, args=(arguments, str(output), crash), daemon=True)
    process.start()
    return process


def finish(process):
    process.join(120)
    if process.is_alive():
        process.kill()
    return process.exitcode


def _main(arguments, output, crash):
    from stream_fs.cli import main

    descriptor = os.open(output, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    if crash:
        _arm(*crash)
    main(arguments)


def _arm(place, when, calls):
    """Die by SIGKILL `before` or `after` the method `module:Class.method`, on its nth call."""
    module, _, name = place.partition(":")
    owner, method = getattr(import_module(module), name.split(".")[0]), name.split(".")[1]
    real = getattr(owner, method)

    def fatal(*arguments, **options):
        nonlocal calls
        calls -= 1
        if calls or when == "after":
            result = real(*arguments, **options)
        if not calls:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, method, fatal)
