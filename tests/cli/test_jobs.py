import os
import pty
import subprocess
import sys

from towline import Batch


def test_jobs_are_listed_shown_hurried_and_cancelled(towline, app, note):
    kept = app.job(name="kept", keep=60)(lambda password: {"rows": 3}).enqueue("hunter2")
    app.drain()
    delayed, waiting = note.using(delay=600).enqueue("\x1b[2J"), note.enqueue("needle")

    assert [(row[0], row[3]) for row in towline("jobs").rows[1:]] == [
        (delayed.id, "delayed"),
        (waiting.id, "waiting"),
        (kept.id, "succeeded"),
    ]
    assert [each["id"] for each in towline("jobs", "list", "--text=needle", "--json").json] == [waiting.id]
    shown = towline("jobs", "show", kept.id).out
    assert ('{"rows": 3}' in shown, "hunter2" in shown) == (True, False)
    assert "\x1b" not in towline("jobs", "show", delayed.id).out
    assert "state is succeeded" in towline("failed", "show", kept.id).err
    assert [towline("jobs", "run-now", delayed.id).code for _ in range(2)] == [0, 1]
    assert [towline("jobs", "cancel", waiting.id).code for _ in range(2)] == [0, 1]
    assert towline("jobs", "list", "--state=lost").code == towline("jobs", "list", "--queue=").code == 2


def test_purge_needs_a_yes(towline, app, note, step):
    app.enqueue_many([note.bind(1), step.bind("a"), step.bind("b")])

    refused = towline("purge", "default", "--job=step")
    assert (refused.code, "would cancel 2 jobs" in refused.err, app.pending_count()) == (2, True, 3)
    assert 'Did you mean "default"' in towline("purge", "defualt", "--yes").err
    assert towline("purge", "default", "--job=step", "--yes").out == "Cancelled 2 jobs.\n"

    for answer, left in ((b"\n", 1), (b"y\n", 0)):
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        asked = subprocess.run(
            [sys.executable, "-m", "towline", "purge", "default"], stdin=theirs, capture_output=True
        )
        assert (b"Cancel 1 job in default?" in asked.stdout + asked.stderr, app.pending_count()) == (
            True,
            left,
        )
        os.close(ours)
        os.close(theirs)


def test_groups_are_listed_cancelled_and_deleted(towline, app, note):
    batch = app.enqueue(Batch([note.bind(1)], name="nightly"))
    assert towline("groups").rows[1][:2] == ["batch/nightly", batch.id]
    assert "Cancel it first" in towline("groups", "delete", batch.id).err
    towline("groups", "cancel", batch.id)
    assert towline("groups", "list", "--finished", "--json").json[0]["state"] == "Cancelled"
    assert towline("groups", "delete", batch.id).code == 0
    assert towline("groups", "list", "--finished", "--json").json == []
