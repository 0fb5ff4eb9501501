import pytest

import towline
from dev.keyspace import counts
from dev.processes import wait_until
from towline import Batch


@pytest.fixture
def define(app, ran, broken):
    def define(**options):
        @app.job(**options)
        def rebuild(product_id: int, tags: set[str] = frozenset()):
            ran.append(product_id)
            if product_id in broken:
                raise OSError

        return rebuild

    return define


@pytest.mark.parametrize(
    "unique", ["{product_id}", True, lambda product_id: str(product_id), lambda p, t: f"{p}"]
)
def test_twelve_enqueues_of_one_key_make_one_job(app, define, ran, keyspace, unique):
    rebuild = define(unique=unique)
    first, *rest = [rebuild.enqueue(7), *app.enqueue_many([rebuild.bind(product_id=7)] * 11)]
    assert first.created
    assert {(each.id, each.created) for each in rest} == {(first.id, False)}
    assert [receipt.created for receipt in app.enqueue_many([rebuild.bind(8)] * 2)] == [True, False]
    app.drain()
    assert (ran, keyspace.lasting()) == ([7, 8], [])
    assert rebuild.enqueue(7).created


def test_equal_arguments_are_one_key_however_they_are_written(define):
    rebuild = define(unique=True)
    assert rebuild.bind(1).unique == rebuild.bind(product_id=1, tags=set()).unique
    assert (
        rebuild.bind(1, {"a b", "|"}).unique == rebuild.bind(1, {"|", "a b"}).unique != rebuild.bind(1).unique
    )


def test_the_lock_is_held_through_retries_and_freed_by_a_failure(app, define, broken, keyspace):
    rebuild = define(unique=True, tries=2, backoff=100)
    broken.add(7)
    receipt = rebuild.enqueue(7)
    app.drain()
    assert not rebuild.enqueue(7).created
    keyspace.skip_delays()
    app.drain()
    assert rebuild.using(delay=100).enqueue(7).created
    app.failed.retry(receipt.id)
    assert app.drain() == 0  # it waits for the new holder


def test_past_its_ceiling_a_lock_passes_on_and_the_old_owner_cannot_free_it(app, define, ran):
    brief = define(unique="{product_id}", unique_for=0.05)
    brief.enqueue(7)
    lasting = brief.using(delay=100).bind(7)
    lasting = towline.Call(lasting.job, lasting.arguments, lasting.route, lasting.unique._replace(ttl=100))
    wait_until(lambda: app.enqueue(lasting).created, "the TTL")
    app.drain()
    assert (ran, brief.enqueue(7).created) == ([7], False)


def test_a_waiter_is_woken_by_the_ttl(app, define, ran):
    rebuild = define(unique=True, unique_for=0.5)
    rebuild.using(delay=100).enqueue(7)
    batch = app.enqueue(Batch([rebuild.bind(7)]))
    wait_until(lambda: app.drain() is not None and batch.status().complete, "the waiter to run")
    assert ran == [7]


def test_until_processing_frees_the_lock_as_the_job_starts(app, ran):
    @app.job(unique=True, unique_until="processing")
    def refresh():
        if not ran:
            ran.extend(refresh.enqueue().created for _ in range(2))

    refresh.enqueue()
    assert not refresh.enqueue().created
    assert (app.drain(), ran) == (2, [True, False])


def test_a_duplicate_in_a_batch_waits_for_the_holder_and_then_runs(app, define, ran, keyspace):
    rebuild = define(unique=True)
    rebuild.using(delay=100).enqueue(7)
    batch = app.enqueue(Batch([rebuild.bind(7), towline.Call("rebuild", b'{"product_id":7}')]))
    assert (app.drain(), app.pending_count(), app.has_due_jobs()) == (0, 3, False)
    keyspace.skip_delays()
    app.drain()
    assert (ran, counts(batch)) == ([7, 7, 7], (2, 0, 0))


def test_cancelling_a_batch_frees_its_members_locks_and_places_in_line(app, define, broken):
    rebuild = define(unique=True, tries=2, backoff=100)
    broken.add(7)
    batch = app.enqueue(Batch([rebuild.bind(7)] * 3))
    app.drain()
    batch.cancel()
    assert (counts(batch), app.pending_count()) == ((0, 0, 3), 0)
    assert rebuild.enqueue(7).created


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"unique": "{product}"}, "names 'product', which is no parameter"),
        ({"unique": "{}"}, "names '', which is no parameter"),
        ({"unique": "{product_id"}, "is no template"),
        ({"unique": lambda a, b, c: ""}, "does not fit the job"),
        ({"unique": None}, "is no key"),
        ({"unique_for": 5}, "without unique="),
        ({"unique": True, "unique_for": 0}, "unique_for=0"),
    ],
)
def test_a_bad_key_fails_when_the_job_is_defined(define, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        define(**options)
