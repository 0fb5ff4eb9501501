"""Rows that cannot move yet, or ever, stay in the table and hold up no others."""

import json

import pytest

from dev.processes import wait_until
from dev.servers import Valkey
from tests.outbox.shop import numbered, only_on, queued
from towline import Batch, Chain, RedisUnavailable
from towline.outbox import payload, picker
from towline.outbox.table import table
from towline.store import Store, run_sync

CALL = {"format": 1, "kind": "call", "job": "note", "arguments": "{}"}


def bound(app, queue, limit):
    run_sync(app.client.blocking.queues.configure(queue, max_pending=limit))


def test_rows_of_a_full_queue_wait_in_order_and_block_no_others(app, shop, note, ran, monkeypatch, caplog):
    monkeypatch.setattr(picker, "SLICE_ROWS", 10)
    bound(app, "narrow", 15)
    shop.add(*numbered(40, "narrow"), note.bind("behind"))
    mover = shop.mover()

    shop.move_all(mover)

    assert (app.pending_count("narrow"), app.pending_count("default"), shop.count()) == (15, 1, 25)
    assert caplog.text.count("Queue 'narrow' is full") == 1

    def work():
        app.drain("narrow")
        shop.move_all(mover)
        return len(ran) == 40

    wait_until(work, "the rest to fit")
    assert ran == list(range(40))


@only_on("sqlite")
def test_a_group_that_does_not_fit_blocks_no_smaller_one(app, shop, note, ran):
    bound(app, "default", 5)
    big, *_ = shop.add(Batch(numbered(6)), Chain(note.bind("step")), note.bind("call"))
    mover = shop.mover()

    shop.move_all(mover)
    app.drain()

    assert sorted(ran) == ["call", "step"]
    assert [row.job_id for row in shop.rows()] == [big]
    bound(app, "default", 6)
    wait_until(mover.step, "the batch to be tried again")
    assert app.drain() == 6


@only_on("sqlite")
def test_uniqueness_is_decided_at_the_move(app, shop, ran):
    @app.job(unique=True)
    def index(product: int):
        ran.append(product)

    index.enqueue(1)
    shop.add(index.bind(1), index.bind(2), index.bind(2))
    index.enqueue(3)
    shop.move_all()
    shop.add(index.bind(3))  # a duplicate now, but not by the time that it moves
    app.drain()
    shop.move_all()
    app.drain()

    assert ran == [1, 3, 2, 3]
    assert shop.count() == 0


@only_on("sqlite")
def test_rows_wait_while_redis_is_away(shop, tmp_path, namespace):
    with Valkey(tmp_path / "valkey") as valkey:
        store = Store.open(valkey.url, namespace, blocking=True, timeout=0)
        mover = shop.mover(store=store)
        mover.step()
        valkey.kill()
        shop.add(*numbered(3))
        with pytest.raises(RedisUnavailable):
            mover.step()
        assert shop.count() == 3

        valkey.start()
        shop.move_all(mover)

        assert run_sync(store.queues.statuses())["default"].pending == 3


def test_a_garbled_row_is_set_aside_and_reported_until_it_is_mended(shop, keyspace, caplog):
    first, garbled, last = shop.add(*numbered(3))
    whole = shop.rows()[1]
    row = table.update().where(table.c.job_id == garbled)
    shop.execute(row.values(payload='{"format": 1, "kind": "🚢"}'))
    mover = shop.mover(retry_after=0)

    shop.move_all(mover)

    assert queued(keyspace) == [(first, 0), (last, 2)]
    assert "is not call, range, batch or chain" in shop.rows()[0].error
    assert mover.garbled.reason == "DatabaseRowsGarbled"
    assert f"the first with id {whole.id}" in mover.garbled.message
    assert caplog.text.count(f"Row {whole.id} of towline_outbox is garbled") == 1

    shop.execute(row.values(payload=whole.payload, error=None))
    shop.move_all(mover)
    mover.sweep()
    assert queued(keyspace)[-1] == (garbled, 1)
    assert mover.garbled is None


@only_on("sqlite")
def test_bytes_that_are_not_text_garble_only_their_row(app, shop):
    shop.add(*numbered(2))
    shop.execute("UPDATE towline_outbox SET payload = replace(payload, 'what', x'ff') WHERE id = 1")

    shop.move_all()

    assert (app.pending_count(), shop.count()) == (1, 1)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ("not json", "not JSON"),
        ("[]", "not a JSON object"),
        ("[" * 100_000, "Stack overflow|not JSON"),
        ({"format": 1}, "lacks the key 'kind'"),
        (CALL | {"format": 3}, "Upgrade towline"),
        (CALL | {"job": "two\twords"}, "cannot name a job"),
        (CALL | {"queue": "a b"}, "queue='a b' is not allowed"),
        (CALL | {"arguments": {}}, "not a string"),
        (CALL | {"arguments": "{\n}"}, "on one line"),
        (CALL | {"arguments": "{x}"}, "not JSON"),
        (CALL | {"arguments": json.dumps({"a": "x" * 2**20})}, "over the limit"),
        (CALL | {"headers": {"newer": "\ud800"}}, "which a row cannot set"),
        (CALL | {"delay": -1}, "delay=-1 is out of range"),
        (CALL | {"at": "2030-01-01"}, "not an aware datetime"),
        (CALL | {"carried": {"trace": 1}}, "not an object of strings"),
        (CALL | {"unique": "a lock"}, "unique='a lock'"),
        (CALL | {"kind": "range", "first": 1, "last": 2, "size": 1}, "outside a batch"),
        (CALL | {"kind": "range", "first": 0.5, "last": 2, "size": 1}, "not whole numbers"),
        ({"format": 1, "kind": "chain", "members": []}, "at least one step"),
        ({"format": 1, "kind": "batch", "members": [], "parallelism": 0}, "parallelism=0"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_payload_that_redis_would_trip_over_is_garbled(fields, complaint):
    with pytest.raises(payload.Garbled, match=complaint):
        payload.decode("a1", fields if isinstance(fields, str) else json.dumps(fields))


def test_an_id_that_redis_would_trip_over_is_garbled():
    with pytest.raises(payload.Garbled, match="job_id='a b' is not"):
        payload.decode("a b", json.dumps(CALL))
