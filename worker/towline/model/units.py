"""Checks of the durations, counts and names that users give."""

import json
import math
import re
from datetime import UTC, datetime, timedelta

Duration = float | timedelta

MAX_PRIORITY = 100
LONGEST_SECONDS = 100 * 365 * 86400
LATEST_TIME = 9 * 10**13  # milliseconds, in the year 4821. Lua keeps only 14 digits

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,252}")
QUANTITY = r"^([1-9][0-9]{0,8}([.][0-9]{1,9})?|0[.][0-9]{0,2}[1-9][0-9]{0,6})(Ki|Mi|Gi|Ti|k|M|G|T)$"
_JOB_NAME = re.compile(r"[\w.:/<>-]{1,200}")


def seconds(field: str, value: Duration, *, positive: bool = False) -> float:
    amount = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(amount, bool) or not isinstance(amount, int | float):
        raise TypeError(f"{field}={value!r} is not a duration. Give seconds or a timedelta.")
    if not 0 <= amount <= LONGEST_SECONDS or (positive and amount == 0):
        least = "above 0" if positive else "from 0"
        raise ValueError(f"{field}={value!r} is out of range. Give a duration {least}, up to 100 years.")
    return float(amount)


def milliseconds(amount: float) -> int:
    """Rounds up, so that nothing starts early."""
    return math.ceil(amount * 1000)


def instant(field: str, value: datetime) -> int:
    """Milliseconds since 1970, rounded up. Anything earlier is simply past, and LATEST_TIME is never."""
    if not isinstance(value, datetime) or value.utcoffset() is None:
        raise ValueError(f"{field}={value!r} is not an aware datetime. Give one with tzinfo, such as UTC.")
    return min(max(0, -((_EPOCH - value) // timedelta(milliseconds=1))), LATEST_TIME)


def count(field: str, value: int, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= 10**12:
        raise ValueError(f"{field}={value!r} is not allowed. Give a whole number from {least} to 10**12.")
    return value


def priority(value: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or abs(value) > MAX_PRIORITY:
        raise ValueError(f"priority={value!r} is not allowed. Give a whole number from -100 to 100.")
    return value


def quantity(field: str, value: str) -> int:
    """Bytes, from a size as Kubernetes writes it."""
    if not (match := re.fullmatch(QUANTITY, value)):
        raise ValueError(f"{field}={value!r:.60} is not a size. Write it as in 512Mi or 2Gi.")
    base, power = 1024 if match[3].endswith("i") else 1000, 1 + "KMGT".index(match[3][0].upper())
    return round(float(match[1]) * math.pow(base, power))


def check_unicode(field: str, value: object) -> None:
    """Python passes on a command line's bytes that are not UTF-8 as surrogates, which JSON cannot hold."""
    try:
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise ValueError(
            f"{field}={value!r:.80} is not UTF-8. Check the encoding of its terminal or file."
        ) from None


def key_name(field: str, value: str) -> str:
    """A queue or a namespace: both become part of Redis keys and ACL patterns."""
    if not isinstance(value, str) or not _NAME.fullmatch(value):
        raise ValueError(
            f"{field}={value!r} is not allowed. Use up to 253 letters, digits, '.', '_' and '-', "
            "starting with a letter or digit."
        )
    return value


def job_name(value: str) -> str:
    if not isinstance(value, str) or not _JOB_NAME.fullmatch(value):
        raise ValueError(
            f"{value!r} cannot name a job. Use up to 200 letters, digits, '_', '.', ':', '/' and '-'."
        )
    return value
