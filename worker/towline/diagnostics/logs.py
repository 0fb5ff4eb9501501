"""How Towline's processes write their logs: as text for a terminal, or as JSON for a pod."""

import contextlib
import json
import logging
import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from towline.diagnostics.masking import mask

Format = Literal["text", "json"]
Level = Literal["debug", "info", "warning", "error", "critical"]
# The facts of the job that the calling code runs in, if any.
Facts = Callable[[], Mapping[str, object]]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_JOB = {"job_name", "job_id", "attempt"}
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class TextFormatter(logging.Formatter):
    """Indents further lines and escapes control characters, so a job's text cannot pass for a record."""

    def __init__(self, facts: Facts) -> None:
        super().__init__()
        self._facts = facts

    def format(self, record: logging.LogRecord) -> str:
        facts = {**self._facts(), **vars(record)}
        job = "[{job_name} {job_id} #{attempt}] ".format_map(facts) if facts.keys() >= _JOB else ""
        text = f"{self.formatTime(record)} {record.levelname} {job}{super().format(record)}"
        text = mask(text).rstrip().replace("\n", "\n  ")
        return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


class JsonFormatter(logging.Formatter):
    """One object on one line. What a caller gives as `extra=` becomes fields of it."""

    def __init__(self, facts: Facts) -> None:
        super().__init__()
        self._facts = facts

    def format(self, record: logging.LogRecord) -> str:
        extra = {name: _plain(value) for name, value in vars(record).items() if name not in _STANDARD}
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": mask(super().format(record)),
        }
        return json.dumps(line | {**self._facts(), **extra} | line)


def _plain(value: object) -> object:
    is_json = value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_json else mask(str(value))


class _Logger(logging.LoggerAdapter[logging.Logger]):
    """Towline's own records go through the application's logging, which must not lose them or raise."""

    def __init__(self) -> None:
        super().__init__(logging.getLogger("towline"))
        self.last_resort = logging.lastResort

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        self.logger.disabled = False  # as dictConfig leaves every logger that it does not name
        try:
            self.logger.log(level, msg, *args, stacklevel=2, **kwargs)
        except (Exception, SystemExit) as error:
            record = logging.LogRecord("towline", level, "", 0, f"{msg}\nLogging this raised %s.", None, None)
            record.args = (*args, type(error).__name__)
            vars(record).update(kwargs.get("extra", {}))
            with contextlib.suppress(Exception):
                assert self.last_resort
                self.last_resort.handle(record)


logger = _Logger()


def prepare(format: Format = "text", facts: Facts = dict) -> None:
    """Makes Towline's handler the last resort, which leaves an application free to set up its own."""
    handler = logging.lastResort = logger.last_resort = logging.StreamHandler()
    handler.setFormatter((JsonFormatter if format == "json" else TextFormatter)(facts))


def complete(level: Level | None = None) -> None:
    """Does what the application has left undone. Only `level` overrides what it has set up."""
    if not logging.root.handlers:
        assert logger.last_resort
        handler = logging.StreamHandler()
        handler.setFormatter(logger.last_resort.formatter)
        handler.addFilter(_is_unhandled)
        logging.root.addHandler(handler)
        logging.captureWarnings(True)
        if logging.root.level == logging.WARNING:
            logging.root.setLevel(logging.INFO)
    if level:
        logging.root.setLevel(level.upper())


def configure(format: Format = "text", facts: Facts = dict, level: Level | None = None) -> None:
    prepare(format, facts)
    complete(level)


def _is_unhandled(record: logging.LogRecord) -> bool:
    """Or a logger with a handler of its own would show each record twice."""
    each = logging.getLogger(record.name)
    while each.parent:
        if any(not isinstance(handler, logging.NullHandler) for handler in each.handlers):
            return False
        each = each.parent
    return True
