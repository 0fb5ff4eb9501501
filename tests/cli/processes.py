"""The command as a process, on pipes or on a terminal."""

import contextlib
import os
import pty
import signal
import subprocess
from pathlib import Path

from dev.tools import script


@contextlib.contextmanager
def started(*arguments, name="towline", **streams):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parent), "TERM": "xterm"}
    with subprocess.Popen(
        [script(name), *arguments], env=env, text=True, process_group=0, **pipes
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class Terminal:
    def __init__(self):
        self._screen, self.device = pty.openpty()
        self.shown = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._screen)
        os.close(self.device)

    def wait_for(self, text):
        while text.encode() not in self.shown:
            self.shown += os.read(self._screen, 65536)
