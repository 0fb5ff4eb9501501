"""The Lua as source: how it is linked, and what an error in it does."""

import graphlib
import re
from datetime import UTC, datetime

import pytest

import towline
from dev.keyspace import counts
from towline import Batch
from towline.admin import overview
from towline.admin.check import check
from towline.store import linker, run_sync
from towline.store.server import TENANT_COMMANDS

FILES = {
    ".".join(path.relative_to(linker.FOLDER).with_suffix("").parts): path
    for path in linker.FOLDER.rglob("*.lua")
}


def test_no_module_requires_itself_however_indirectly():
    graph = {name: linker.requirements(linker.read(name)) for name in FILES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(FILES)


def test_every_script_has_its_types_and_every_module_a_use():
    python = "".join(path.read_text() for path in linker.FOLDER.parent.glob("*.py"))
    typed = set(re.findall(r'Script\[\w+, \w+\]\("([\w.]+)"\)', python))
    required = {module for name in FILES for module in linker.requirements(linker.read(name))}

    assert typed == {name for name, path in FILES.items() if path.read_text().startswith("#!lua")}
    assert typed | required == set(FILES)


def test_a_tenant_may_run_every_command_that_a_script_names():
    named = set(re.findall(r'redis\.call\("([A-Z]+)"', "".join(map(linker.read, FILES))))
    assert {command.lower() for command in named} <= set(TENANT_COMMANDS)


def test_an_error_names_its_file_and_line(app, note, keyspace):
    keyspace.client.set(keyspace.key("queue:default:ready"), "not a list")
    with pytest.raises(towline.RedisError, match="towline check") as raised:
        note.enqueue(1)

    file, line = re.search(r"(\w+/\w+\.lua):(\d+)", str(raised.value)).groups()
    assert '"LLEN"' in (linker.FOLDER / file).read_text().splitlines()[int(line) - 1]


@pytest.mark.parametrize("at", [datetime(9999, 12, 31, tzinfo=UTC), datetime(5200, 1, 1, tzinfo=UTC)])
def test_a_member_that_is_due_in_thousands_of_years_does_not_keep_its_batch_from_failing(
    app, step, broken, at
):
    broken.add("sibling")
    batch = app.enqueue(Batch([step.using(at=at).bind("never"), step.bind("sibling")]))
    step.using(at=at).enqueue("never")
    app.enqueue_once(step.bind("once"), name="once", scheduled_at=at)
    app.drain()

    assert (batch.status().finished, counts(batch), app.pending_count()) == (True, (0, 1, 1), 1)
    assert run_sync(check(app.client.blocking)).findings == []


def test_an_error_for_one_job_loses_no_job_and_stops_no_other(app, step, broken, ran, keyspace, caplog):
    store = app.client.blocking
    broken.add("odd")
    odd, sound = app.enqueue(Batch([step.bind("odd")])), app.enqueue(Batch([step.bind("sound")]))
    keyspace.client.set(keyspace.key(f"group:{odd.id}:redo"), "not a list")
    app.drain()

    assert (ran, sound.status().complete, len(app.failed.list())) == (["odd", "sound"], True, 1)
    assert re.search(r"group/members\.lua:\d+", caplog.text)
    assert [each.reason for each in run_sync(overview.take(store, 1)).warnings] == ["ScriptFailed"]

    assert run_sync(check(store, repair=True)).repaired
    assert (odd.status().finished, odd.status().complete) == (True, False)
    assert run_sync(overview.take(store, 1)).warnings == []
