"""How a job is written in Redis. store/lua/core/entry.lua is the other half of this module.

An entry is one line of seven fields, separated by tabs, which JSON never holds unescaped:

    since  id  group  queue  headers  job  arguments

`since` is when it became due, in Redis's milliseconds. `headers` is a JSON object, and empty for a plain job,
so that Lua decodes nothing on the usual path. Lua never decodes `arguments`.
"""

import hashlib
import json
import re
import urllib.parse
from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypedDict

import pydantic_core

from towline.errors import InvalidArguments

# A release refuses keys of a higher format. So the format grows by adding headers, fields and tasks, which
# older readers keep. A job whose new header must be obeyed says so with `needs`, and waits for a worker
# whose FEATURE_LEVEL is that high.
FORMAT = 2
FEATURE_LEVEL = 1

LONGEST_ID = 88
MAX_ARGUMENT_BYTES = 1 << 20
MAX_ARGUMENT_DEPTH = 64
_LONGEST_KEY_PART = 200

to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_needs_no_quoting = re.compile(r"[\w.~:@/,=-]*", re.ASCII).fullmatch


class AttemptHeaders(TypedDict, total=False):
    """What has happened to a job so far. A retry by hand starts without these."""

    tries: int  # how many are spent
    tried_at: int  # when the first attempt began
    crashes: int  # since it last ran to an end
    spared: int  # further crashes since then, which did not count because other workers were killed too
    died: str  # how its process ended in the last crash, unless the whole container went with it
    unknown_since: int  # when a worker first did not know its name
    cause: str  # why its last attempt failed, where no worker lived to judge it
    stack: str  # where it hung, with the cause Timeout, as JSON
    failed: str  # its final failure, as JSON, while the failure hooks run
    traceback: str  # of that failure, as JSON
    begun: int  # 1 once its body has started, after which it cannot expire
    deadline: int  # when its `retry_for` ends
    parked: str  # the name of the limit in whose line it waits, or from which it has just come
    booked: str  # the admissions that its claim has booked
    cancelled: int  # it is skipped when it next goes back, or when its turn comes in this start of its group
    resumed: str  # the state of its last checkpoint, as JSON
    schedule: str  # the id of the schedule whose run it is, unless a group stands for that
    claimed_at: int  # for such a job: when its first attempt was claimed
    instance: str  # the one worker that may run it


class Headers(AttemptHeaders, total=False):
    """What an entry has besides its arguments. Times and delays are in milliseconds.

    Lua re-encodes them, which is exact only for text and for whole numbers below 10**14.
    """

    needs: int  # the lowest FEATURE_LEVEL that may run it
    delay: int  # wait this long before the first attempt
    at: int  # or until this time
    timeout: int  # for each attempt, in place of its job's
    scheduled_at: int  # the tick that it was enqueued for
    unique: str  # the lock that it holds until it ends
    unique_ttl: int  # for how long at most; only on its way in
    limits: str  # those that a claim of it holds, with spaces between; see limits.py
    keep: int  # for how long its record stays after it has ended
    priority: int  # higher goes first; the only one that may be below 0
    fair_key: str  # "=", and the key under which it takes turns
    expires: int  # for how long its first attempt may wait, once it is due
    debounce: str  # a name, the wait and the longest wait, while later calls may replace it
    debounced: int  # 1 after that
    carried: str  # what middleware sent along from the producer, as JSON
    hints: str  # what the arguments' JSON cannot say, as JSON
    payload: int  # the size of its arguments, which are in a key of their own
    role: str  # then, catch or finally, for a callback
    failure: str  # for `catch`: the failure, as JSON
    node: str  # the node of its group's graph that it waits for; see graphs.py
    feeds: str  # the nodes that wait for it, with spaces between
    output: str  # its group keeps what it returns, under this and the position that starts its id
    inputs: str  # parameter -> the name of an output or of a list of them, as JSON


class TooLarge(InvalidArguments):
    def __init__(self, message: str, size: int = 0) -> None:
        super().__init__(message)
        self.size = size


class Entry(NamedTuple):
    since: bytes
    id: bytes
    group: bytes
    queue: bytes
    headers: bytes
    job: bytes
    arguments: bytes

    @classmethod
    def parse(cls, entry: bytes) -> Self:
        return cls._make(split(entry))


def split(entry: bytes) -> list[bytes]:
    return entry.split(b"\t", 6)


def read_headers(text: bytes) -> Headers:
    try:
        headers: Headers = pydantic_core.from_json(text) if text else {}
    except ValueError:  # Lua's JSON is more lenient
        return {"cause": "Garbled"}
    return headers


def entry(job_id: str, group: str, queue: str, headers: Headers | None, job: str, arguments: bytes) -> bytes:
    """An entry with `since` left empty, for Redis to stamp."""
    text = pydantic_core.to_json(headers).decode() if headers else ""
    return f"\t{job_id}\t{group}\t{queue}\t{text}\t{job}\t".encode() + arguments


def key_part(text: str) -> str:
    """A user's text as part of a key: readable, short, and free of anything that Redis or Lua acts on."""
    if len(text) <= _LONGEST_KEY_PART and _needs_no_quoting(text):
        return text
    quoted = urllib.parse.quote(text, safe=":@/,=", errors="surrogatepass")
    if len(quoted) <= _LONGEST_KEY_PART:
        return quoted
    return f"{quoted[:100]}#{hashlib.sha256(quoted.encode()).hexdigest()}"


def encode_arguments(job: str, values: Mapping[str, Any]) -> bytes:
    """For values that are already plain JSON, as a manifest's are."""
    try:
        arguments = json.dumps(values, separators=(",", ":"), allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArguments(f"The arguments of {job} cannot travel as JSON: {error}.") from None
    check_limits(job, arguments)
    return arguments


def check_limits(job: str, arguments: bytes) -> None:
    check_size(job, arguments)
    check_depth(job, arguments)


def check_size(job: str, arguments: bytes) -> None:
    if len(arguments) > MAX_ARGUMENT_BYTES:
        raise TooLarge(
            f"The arguments of {job} take {len(arguments):,} bytes, over the limit of 1 MiB. "
            "Store the data elsewhere and pass its key.",
            len(arguments),
        )


def check_depth(job: str, arguments: bytes) -> None:
    may_be_deep = arguments.count(b"[") + arguments.count(b"{") > MAX_ARGUMENT_DEPTH
    if may_be_deep and nests_over(MAX_ARGUMENT_DEPTH, json.loads(arguments)):
        raise too_deep(job)


def too_deep(job: str) -> InvalidArguments:
    return InvalidArguments(
        f"The arguments of {job} nest over {MAX_ARGUMENT_DEPTH} deep. Flatten them, or pass a key."
    )


def nests_over(depth: int, value: object) -> bool:
    """Python parses JSON that nests far deeper than its own functions may recurse."""
    level: list[Any] = [[value]]
    for _ in range(depth + 2):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)
