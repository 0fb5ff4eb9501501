"""What a release stored must open whole. Each file in formats/ is a namespace as that format left it."""

import json
from pathlib import Path

import pytest

from towline import wire
from towline.store import run_sync

FORMATS = Path(__file__).with_name("formats")


def restore(keyspace, version):
    text = (FORMATS / f"{version}.json").read_text().replace("towline:{stored}:", keyspace.prefix)
    for command in json.loads(text):
        keyspace.client.execute_command(*command)


@pytest.mark.parametrize("version", range(1, wire.FORMAT + 1))
def test_every_stored_job_runs_and_every_group_finishes(app, step, ran, keyspace, version):
    @app.job
    def chunk(first: int, last: int):
        ran.append(f"{first}-{last}")

    restore(keyspace, version)
    store = app.client.blocking
    groups = run_sync(store.groups.unfinished())
    (worker,), (failed,) = run_sync(store.workers.statuses()), app.failed.list()

    run_sync(store.workers.retire(worker.id, {}))
    app.failed.retry(failed.failure.id)
    keyspace.skip_delays()
    app.drain(raise_errors=True)

    plain = ["claimed", "parked", "failed", "waiting", "delayed", "unique", "tick", "missed tick"]
    assert sorted(ran) == sorted([*plain, "1-2", "3-3", "first step", "second step", "then"])
    assert [app.find_batch(group.id).status().complete for group in groups] == [True]
    assert run_sync(store.schedules.statuses(["report"]))["report"].outcome == "Succeeded"
    assert run_sync(store.locks.held()) == (0, [])
