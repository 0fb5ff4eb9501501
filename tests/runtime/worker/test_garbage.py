"""Whatever is found in a queue, a worker goes on."""

import json
import random

from dev.processes import wait_until
from tests.runtime.worker.conftest import call
from towline.model import wire
from towline.store import run_sync

SEED = 20270102
FIELDS = [b"1700000000000", b"id", b"", b"default", b"", b"quiet", b'{"n":1}']
ODD_FIELDS = [
    b"",
    b"@",
    b"0",
    b"9" * 400,
    b"-1",
    b"\xff\x00",
    b"\n",
    b"#1 2 3",
    b">x",
    b"no.such.group",
    b"[" * 5000,
]
ODD_VALUES = [
    0,
    1,
    3,
    10**14,
    1.5,
    -1,
    None,
    True,
    [],
    {},
    "",
    "x",
    "a b",
    "{",
    "then",
    "Timeout",
    "\ud800",
    "\x00",
]


def garbage(rng, number):
    fields = [*FIELDS]
    fields[1] = b"id%d" % number
    for _ in range(rng.randint(1, 2)):
        if rng.random() < 0.5:
            fields[rng.randrange(len(fields))] = rng.choice([*ODD_FIELDS, rng.randbytes(rng.randrange(40))])
        else:
            names = rng.sample(sorted(wire.Headers.__annotations__), rng.randint(1, 3))
            fields[4] = json.dumps({name: rng.choice(ODD_VALUES) for name in names}).encode()
    entry = b"\t".join(fields)
    return entry[: rng.randrange(len(entry))] if rng.random() < 0.1 else entry


def test_fuzzed_entries_never_stop_a_worker(app, start_worker, events, keyspace):
    rng = random.Random(SEED)
    keyspace.client.rpush(keyspace.key("queue:default:ready"), *(garbage(rng, n) for n in range(4000)))
    keyspace.client.zadd(keyspace.key("queue:default:delayed"), {garbage(rng, -n): 0 for n in range(1, 500)})
    app.enqueue(call("note", name="behind them"))

    worker = start_worker()

    events.expect("behind them")
    (status,) = wait_until(lambda: settled(app), "every entry to be dealt with")
    assert status.failed > 2000
    assert len(app.failed.list(limit=5000)) == status.failed
    assert len(events.named("startup")) == 1
    assert "tries again" not in worker.log.read_text()


def settled(app):
    statuses = list(run_sync(app.client.blocking.queues.statuses()).values())
    return statuses if not any(status.runnable or status.running for status in statuses) else None
