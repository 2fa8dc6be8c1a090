"""Work in processes of its own, where a crash, a hang or a spoiled CUDA context costs only itself."""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

Result = TypeVar("Result")


def _serve(work: Callable[[], object], answer: Connection) -> None:
    os.setpgrp()  # So that what it starts can be stopped with it.
    answer.send(work())


def run_apart(work: Callable[[], Result], seconds: float) -> Result:
    """Raises ChildProcessError if the work fails or runs out of time. Its own traceback goes to stderr."""
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(work, sender))
    process.start()
    sender.close()
    try:
        if not receiver.poll(seconds):
            raise ChildProcessError(f"it was stopped after {seconds:g} s; see --timeout")
        result: Result = receiver.recv()
        return result
    except EOFError:
        process.join()
        raise ChildProcessError(f"its process ended with status {process.exitcode}") from None
    finally:
        # Nothing of it may go on beside the next measurement, and PyTorch takes seconds to end by itself.
        with contextlib.suppress(ProcessLookupError):
            assert process.pid is not None
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
        receiver.close()
