"""The Redis side of a move."""

import pytest

from tests.outbox.shop import Shop, numbered, only_on
from towline import Batch
from towline.errors import PermitExpired
from towline.model import ids
from towline.store import run_sync
from towline.store.fills import FILL


@pytest.fixture
def store(app):
    return app.client.blocking


@pytest.fixture
def permit(store):
    return run_sync(store.moves.permit("table"))


def test_a_row_moves_once_before_and_after_its_release(app, store, permit, note):
    call, batch = ids.new_id(), ids.new_id()

    def move():
        assert run_sync(store.moves.move({call: note.bind(1)}, permit)) == set()
        run_sync(store.groups.move(batch, Batch([note.bind(2)]), permit))
        return app.drain()

    assert (move(), move()) == (2, 0)
    run_sync(store.groups.discard(batch))
    run_sync(store.moves.permit("table", [call, batch]))
    assert move() == 0


def test_a_late_move_is_refused(app, store, permit):
    late = permit | {"deadline": permit["deadline"] - 30_001}

    with pytest.raises(PermitExpired):
        run_sync(store.moves.move({"a": numbered(1)[0]}, late))
    with pytest.raises(PermitExpired):
        run_sync(store.groups.move("b", Batch(numbered(1)), late))

    assert app.pending_count() == 0


def test_a_released_marker_outlasts_every_earlier_permit_and_then_goes(app, store, permit, note, keyspace):
    run_sync(store.moves.move({"a": note.bind(1)}, permit))
    app.drain()
    assert keyspace.lasting() == ["moving"]

    last_permit = run_sync(store.moves.permit("table", ["a"]))

    assert keyspace.lasting() == []
    assert keyspace.client.zscore(keyspace.key("moved"), "a") > last_permit["deadline"]
    assert keyspace.client.pexpiretime(keyspace.key("moved")) > last_permit["deadline"]
    keyspace.client.zincrby(keyspace.key("moved"), -31_000, "a")
    run_sync(store.moves.permit("table", ["b"]))
    assert keyspace.client.zrange(keyspace.key("moved"), 0, -1) == [b"b"]


@only_on("sqlite")
def test_a_batch_whose_permit_ran_out_halfway_is_resumed(app, shop, store, monkeypatch):
    _, batch = shop.add(*numbered(1), Batch(numbered(2500)))
    fill = FILL.call_with

    def slow_after_the_first_part(transport, request, blob, **options):
        (part,) = request["parts"]
        if part["offset"] > 1:
            part["permit"] = part["permit"] | {"deadline": 0}
        return fill(transport, request, blob, **options)

    with monkeypatch.context() as patch:
        patch.setattr(FILL, "call_with", slow_after_the_first_part)
        with pytest.raises(PermitExpired):
            shop.move_all()
    assert app.find_batch(batch).status().filling
    assert [row.job_id for row in shop.rows()] == [batch]

    shop.move_all()

    status = app.find_batch(batch).status()
    assert (status.total, status.filling) == (2500, False)


@only_on("sqlite")
def test_a_mover_that_lost_its_rows_leaves_their_markers(shop, store, monkeypatch):
    added = shop.add(*numbered(1))
    slow, other = shop.mover(retry_after=0), shop.mover().queries
    delete = slow.queries.delete

    def delete_after_a_takeover(rows):
        other.take(other.find(1))
        return delete(rows)

    slow.queries.rehearse()
    monkeypatch.setattr(slow.queries, "delete", delete_after_a_takeover)
    slow.step()

    assert run_sync(store.moves.unreleased(slow.database.source)) == added


def test_a_sweep_releases_only_markers_whose_rows_are_gone_from_its_own_table(app, shop, store, new_database):
    [present] = shop.add(*numbered(1))
    mover = shop.mover()
    ours, theirs = mover.database.source, Shop(app, new_database()).mover().database.source
    [call] = numbered(1)
    run_sync(store.moves.move({present: call, "gone": call}, run_sync(store.moves.permit(ours))))
    run_sync(store.moves.move({"elsewhere": call}, run_sync(store.moves.permit(theirs))))

    mover.sweep()
    mover.sweep()

    assert run_sync(store.moves.unreleased(ours)) == [present]
    assert run_sync(store.moves.unreleased(theirs)) == ["elsewhere"]
