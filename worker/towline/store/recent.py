"""A queue's recent successes and cancels. A line holds all that one call settled, in columns:

    time  state  pod  ids  names  attempts  times  group

`times` has 32-bit floats in base64: how many seconds before `time` each job started, and then each ended.
`attempts` is empty if all are 1. That costs a quick job a tenth of what a line of its own would.
Only a cancel, which has a line of its own, gives `group`.
"""

import base64
import itertools
import struct
import time
from collections.abc import Iterator, Sequence

from towline.model import ids
from towline.model.claims import Claim
from towline.model.records import JobStatus, from_milliseconds


def line_of(claims: Sequence[Claim], pod: str) -> bytes:
    """Without its time, which Redis adds."""
    now = time.monotonic()
    ago = [now - claim.started for claim in claims] + [now - claim.ended for claim in claims]
    retried = [claim for claim in claims if "tries" in claim.headers]
    columns = (
        b"\tsucceeded",
        pod.encode(),
        b" ".join([claim.id for claim in claims]),
        b" ".join([claim.job for claim in claims]),
        b" ".join([b"%d" % (claim.headers.get("tries", 0) + 1) for claim in claims]) if retried else b"",
        base64.b64encode(struct.pack(f"<{len(ago)}f", *ago)),
    )
    return b"\t".join(columns)


def statuses(queue: str, text: bytes, job_id: str = "") -> Iterator[JobStatus]:
    """The newest first."""
    for line in reversed(text.decode(errors="replace").split("\n")):
        if line and job_id in line:
            yield from (each for each in reversed(_statuses(queue, line)) if job_id in ("", each.id))


def _statuses(queue: str, line: str) -> list[JobStatus]:
    settled, state, pod, id_list, names, attempts, times, *group = line.split("\t")
    job_ids, packed = id_list.split(), base64.b64decode(times)
    ago = struct.unpack(f"<{len(packed) // 4}f", packed)
    moments = [from_milliseconds(int(settled) - round(1000 * each)) for each in ago]
    rows = itertools.zip_longest(
        job_ids, names.split(), attempts.split(), moments[: len(job_ids)], moments[len(job_ids) :]
    )
    return [
        JobStatus(
            job_id,
            name,
            queue,
            "succeeded" if state == "succeeded" else "cancelled",
            int(attempt or 1),
            group="".join(group) or None,
            worker=pod or None,
            enqueued_at=from_milliseconds(made) if (made := ids.time_of(job_id)) else None,
            started_at=started,
            ended_at=ended or from_milliseconds(int(settled)),
        )
        for job_id, name, attempt, started, ended in rows
        if job_id
    ]
