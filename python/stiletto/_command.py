"""The commands that pip installs. Each becomes the program that the wheel carries."""

import os
import signal
import sys
from typing import NoReturn


def main(name: str = "stiletto") -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "stiletto"), [name, *sys.argv[1:]])


def profile() -> NoReturn:
    main("stiletto_profiler")
