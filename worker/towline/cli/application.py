"""Loads the user's application, and words what its own code raises."""

import contextlib
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

import towline
from towline.app import App
from towline.cli.exits import AppError
from towline.define.arguments import Codec
from towline.define.loading import load_app
from towline.errors import RedisError, TowlineError

_OWN_FOLDER = Path(towline.__file__).parent


def load(path: str) -> App:
    with users_code(f"{path} does not load"):
        return load_app(path, App)


def codecs_of(app: App) -> dict[str, Codec]:
    return {job.name: job.codec for job in app.registry.jobs.values()}


@contextlib.contextmanager
def users_code(what_failed: str) -> Iterator[None]:
    """What it prints goes to standard error, and what it raises comes with its place, not a traceback."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except RedisError:
        raise
    except (Exception, SystemExit) as error:
        summary = "".join(traceback.format_exception_only(error)).strip()
        raise AppError(
            f"{what_failed}{_place(error)}: {error if isinstance(error, TowlineError) else summary}"
        ) from None


def _place(error: BaseException) -> str:
    """The last line that is the user's own, or else an installed package's."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_file()
        and not Path(frame.filename).is_relative_to(_OWN_FOLDER)
        and not Path(frame.filename).is_relative_to(Path(traceback.__file__).parent)
    ]
    own = [frame for frame in frames if "site-packages" not in Path(frame.filename).parts] or frames
    return f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
