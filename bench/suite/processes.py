"""Work in processes of its own, where a crash, a hang or a spoiled CUDA context costs only itself."""

import contextlib
import multiprocessing
import multiprocessing.forkserver
import os
import pickle
import signal
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TypeVar

Result = TypeVar("Result")


def start_server() -> None:
    """All workers are forks of one process that has imported PyTorch and has not touched CUDA, which would not survive.

    They get the environment as it is now.
    """
    multiprocessing.set_forkserver_preload(["torch"])
    multiprocessing.forkserver.ensure_running()


def _serve(connection: Connection) -> None:
    os.setpgrp()  # So that what it starts can be stopped with it.
    with contextlib.suppress(EOFError):
        while work := connection.recv_bytes():
            try:
                connection.send((pickle.loads(work)(), None))
            except Exception as error:
                traceback.print_exc()
                connection.send((None, f"{type(error).__name__}: {error}".splitlines()[0]))


class Worker:
    """Runs one piece of work after another in the same process, and takes a new process after any failure."""

    def __init__(self) -> None:
        self._running: tuple[BaseProcess, Connection] | None = None

    def run(self, work: Callable[[], Result], seconds: float) -> Result:
        """Raises ChildProcessError if the work fails or runs out of time. Its own traceback goes to stderr."""
        process, connection = self._running = self._running or self._start()
        result: Result
        try:
            connection.send(work)
            if connection.poll(seconds):
                result, failure = connection.recv()
                if failure is None:
                    return result
            else:
                failure = f"it was stopped after {seconds:g} s; see --timeout"
        except (EOFError, ConnectionError):
            process.join()
            failure = f"its process ended with status {process.exitcode}"
        self.close()
        raise ChildProcessError(failure)

    @staticmethod
    def _start() -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("forkserver")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,))
        process.start()
        theirs.close()
        return process, ours

    def close(self) -> None:
        """Nothing of it may go on beside the next measurement, and PyTorch takes seconds to end by itself."""
        if self._running:
            (process, connection), self._running = self._running, None
            with contextlib.suppress(ProcessLookupError):
                assert process.pid is not None
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.join()
            connection.close()


def run_apart(work: Callable[[], Result], seconds: float) -> Result:
    with contextlib.closing(Worker()) as worker:
        return worker.run(work, seconds)
