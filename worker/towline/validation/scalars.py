"""What kubectl makes of a YAML scalar with no quotes. PyYAML differs on `y`, `1e3`, `1:30` and dates."""

import math
import re
import struct
from decimal import Decimal

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(
    r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]+)|0|[1-9][0-9]{0,19})"
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_BETWEEN_DIGITS = re.compile(r"(?<=[0-9])_(?=[0-9])")
_INT64, _UINT64 = 2**63, 2**64
_PLAIN_DIGITS_BELOW = 1e21


def resolve(text: str) -> Scalar:
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    digits = _BETWEEN_DIGITS.sub("", text) if text[0] == "." else text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if match["octal"] else 0)
        if -_INT64 <= number < _UINT64:
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def as_sent(number: int | float) -> int | float:
    """Go holds a number as an int64 or a float64, and writes a whole float with no fraction."""
    if isinstance(number, int) and -_INT64 <= number < _INT64:
        return number
    number = float(number)
    return int(Decimal(repr(number))) if number.is_integer() and abs(number) < _PLAIN_DIGITS_BELOW else number


def as_key(value: str | int | float | bool) -> str:
    """JSON's keys are text, so kubectl writes any other back out: a float with a float32's digits."""
    if not isinstance(value, float):
        return value if isinstance(value, str) else str(value).lower()
    if not abs(value) < 3.4e38:
        return ".nan" if math.isnan(value) else "-.inf" if value < 0 else ".inf"
    single = struct.pack("f", value)
    digits = next(count for count in range(1, 18) if struct.pack("f", float(f"{value:.{count}g}")) == single)
    rounded = Decimal(f"{value:.{digits}g}")
    return f"{rounded:f}" if -4 <= rounded.adjusted() < 6 else f"{value:.{digits - 1}e}"


def surprises(text: str, value: Scalar) -> bool:
    """Whether a number arrives as other than its digits say: as octal, or rounded to fit a float."""
    digits = text.lstrip("+-")
    return type(value) in (int, float) and digits.isdecimal() and digits != str(value).lstrip("-")
