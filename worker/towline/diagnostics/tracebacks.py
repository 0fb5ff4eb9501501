"""Errors and stacks as text of a bounded size, with no password. An error's own methods may raise."""

import traceback
from collections.abc import Iterable
from types import FrameType, TracebackType
from typing import Any

from towline.diagnostics.masking import mask_start
from towline.model.claims import Stack
from towline.model.endings import leaves
from towline.model.records import Failure

TRACEBACK_BYTES = 8192
DEEPEST_STACK = 50
MOST_REMEMBERED = 100

_HEADING = "Traceback (most recent call last):\n"
_formatted: dict[object, str] = {}


def printable(text: str | bytes, length: int) -> str:
    """Its start, as valid Unicode."""
    start = text[: 4 * length]
    data = start.encode(errors="backslashreplace") if isinstance(start, str) else start
    return mask_start(data.decode(errors="backslashreplace"), length)


def failure_of(job_id: bytes, job: bytes, queue: bytes, arguments: bytes, **cause: Any) -> Failure:
    """From the fields of an entry, which may hold any bytes."""
    return Failure(job_id.decode(), printable(job, 200), queue.decode(), printable(arguments, 1000), **cause)


def message(error: BaseException) -> str:
    try:
        return str(error)
    except BaseException:
        return type(error).__name__


def summary(error: BaseException) -> str:
    """Its type and its message. For a group, those of the errors in it."""
    try:
        return "".join(
            part for each in leaves(error) for part in traceback.format_exception_only(each)
        ).strip()
    except BaseException:
        return type(error).__name__


def of_error(error: BaseException) -> str:
    try:
        if error.__cause__ or error.__context__ or isinstance(error, BaseExceptionGroup):
            return _end_of(traceback.format_exception(error))
        text = _frames_of(error.__traceback__) + printable(summary(error), TRACEBACK_BYTES // 2) + "\n"
        return text if len(text) < TRACEBACK_BYTES // 4 else _end_of(traceback.format_exception(error))
    except BaseException:
        return _end_of([*traceback.format_tb(error.__traceback__), type(error).__name__])


def _frames_of(first: TracebackType | None) -> str:
    """When a service is down, thousands of jobs fail in one place, and formatting is most of their cost."""
    places, each = [], first
    while each:
        places.append((each.tb_frame.f_code, each.tb_lasti))
        each = each.tb_next
    if (text := _formatted.get(key := tuple(places))) is None:
        if len(_formatted) >= MOST_REMEMBERED:
            _formatted.clear()
        text = _formatted[key] = _end_of([_HEADING, *traceback.format_tb(first)])
    return text


def of_stack(stack: Stack, last_line: str) -> str:
    frames = traceback.format_list([traceback.FrameSummary(*frame) for frame in stack])
    return _end_of([_HEADING, *frames, last_line] if stack else [last_line])


def stack_of_thread(innermost: FrameType | None) -> Stack:
    return _stack(reversed([frame for frame, _ in traceback.walk_stack(innermost)] if innermost else []))


def stack_of_coroutine(coroutine: Any) -> Stack:
    """Where it is suspended. A task's own `get_stack` gives only the outermost frame."""
    frames = []
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        frames.append(frame)
        coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)
    return _stack(frames)


def _stack(frames: Iterable[FrameType]) -> Stack:
    stack = [(frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name) for frame in frames]
    return stack[-DEEPEST_STACK:]


def _end_of(parts: Iterable[str]) -> str:
    """The cause is at the end. Each part is masked before the cut, which could split a password."""
    text = "".join(printable(part, TRACEBACK_BYTES // 2).rstrip("\n") + "\n" for part in parts)
    return text.encode()[-TRACEBACK_BYTES:].decode(errors="ignore")
