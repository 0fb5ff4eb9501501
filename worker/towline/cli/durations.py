"""Durations as people type them."""

import re

from towline.cli.exits import UsageError
from towline.model import units

_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_NUMBER = r"\d+(?:\.\d+)?"
_PART = rf"({_NUMBER})(ms|[dhms])"


def seconds(flag: str, text: str) -> float:
    if re.fullmatch(_NUMBER, text):
        return units.seconds(flag, float(text))
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise UsageError(f"{flag}={text!r} is not a duration. Write it as in 90, 90s, 10m or 1h30m.")
    return units.seconds(
        flag, sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(_PART, text))
    )
