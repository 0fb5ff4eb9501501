"""Child processes that log to a file and never outlive their `with` block."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

STOP_SECONDS = 30


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until[T](
    check: Callable[[], T | None], what: str, *, timeout: float = 60, interval: float = 0.05
) -> T:
    """Return the first true result of `check`."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what}.")
        time.sleep(interval)
    return result


class Process:
    """A program that can be started, stopped, killed and started again."""

    def __init__(
        self,
        argv: Sequence[str | Path],
        *,
        log: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.argv = argv
        self.log = log
        self._env = {**os.environ, **(env or {})}
        self._cwd = cwd

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.kill()
        if isinstance(error, Exception):  # The log may be about to go with its temporary folder.
            error.add_note(f"The end of {self.log.name}:\n{self.log.read_text()[-1500:]}")

    @property
    def pid(self) -> int:
        return self._child.pid

    def is_ready(self) -> bool:
        """Servers override this, and `start` waits for it."""
        return True

    def start(self) -> None:
        with self.log.open("ab") as log:
            # In a session of its own, Ctrl-C passes it by and `kill` reaches no further than its group.
            self._child = subprocess.Popen(
                self.argv,
                env=self._env,
                cwd=self._cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self.wait_until(self.is_ready, f"{self.argv[0]} to start; see {self.log}")
        except BaseException:
            self.kill()
            raise

    def wait_until[T](self, check: Callable[[], T | None], what: str, *, timeout: float = 90) -> T:
        """Like the function of that name, but fail at once, with the log, if the program exits."""

        def check_while_running() -> T | None:
            if (code := self._child.poll()) is not None:
                raise RuntimeError(f"{self.argv[0]} exited with code {code}:\n{self.log.read_text()[-4000:]}")
            return check()

        return wait_until(check_while_running, what, timeout=timeout)

    def wait(self) -> int:
        """Wait for the program to exit by itself, and return its exit code."""
        return self._child.wait()

    def stop(self) -> None:
        """Shut down cleanly, as on SIGTERM."""
        self._child.terminate()
        self._child.wait(STOP_SECONDS)

    def kill(self) -> None:
        """Crash, with the rest of its process group."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._child.wait()

    def restart(self) -> None:
        self.stop()
        self.start()
