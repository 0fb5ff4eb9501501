"""How Towline's processes write their logs: as text for a terminal, or as JSON for a pod."""

import json
import logging
import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Literal

Format = Literal["text", "json"]
# The facts of the job that the calling code runs in, if any.
Facts = Callable[[], Mapping[str, object]]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,256}:)[^\s/@]{1,1024}@")
_JOB = {"job_name", "job_id", "attempt"}
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def without_passwords(text: str) -> str:
    return _URL_PASSWORD.sub(r"\1***@", text)


class TextFormatter(logging.Formatter):
    """Indents further lines and escapes control characters, so a job's text cannot pass for a record."""

    def __init__(self, facts: Facts) -> None:
        super().__init__()
        self._facts = facts

    def format(self, record: logging.LogRecord) -> str:
        facts = {**self._facts(), **vars(record)}
        job = "[{job_name} {job_id} #{attempt}] ".format_map(facts) if facts.keys() >= _JOB else ""
        text = f"{self.formatTime(record)} {record.levelname} {job}{super().format(record)}"
        text = without_passwords(text).rstrip().replace("\n", "\n  ")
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
            "message": without_passwords(super().format(record)),
        }
        return json.dumps(line | {**self._facts(), **extra} | line)


def _plain(value: object) -> object:
    is_json = value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_json else without_passwords(str(value))


def configure(format: Format = "text", facts: Facts = dict) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter((JsonFormatter if format == "json" else TextFormatter)(facts))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
