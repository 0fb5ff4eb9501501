"""Who goes first: priorities, fairness keys, and batches beside other work."""

import pytest

import towline
from tests.runtime.store.by_hand import Worker
from towline import Batch, Call, Chain, Range
from towline.store import run_sync


@pytest.fixture
def hook(app, ran):
    @app.job(fair_by="{customer}")
    def hook(customer: str, number: int = 0):
        ran.append(f"{customer}{number or ''}")

    return hook


def test_higher_priorities_go_first_and_each_is_first_in_first_out(app, note, ran):
    urgent = app.job(name="urgent", priority=10)(lambda what: ran.append(what))
    for number in (1, 2):
        note.using(priority=-100).enqueue(f"last{number}")
        note.enqueue(f"plain{number}")
        urgent.enqueue(f"urgent{number}")
        urgent.using(priority=100).enqueue(f"first{number}")
    app.drain()
    assert ran == [f"{word}{number}" for word in ("first", "urgent", "plain", "last") for number in (1, 2)]


def test_a_priority_lasts_through_a_delay_a_retry_and_a_retry_by_hand(app, note, ran, keyspace):
    @app.job(priority=1, tries=2)
    def flaky():
        ran.append("flaky")
        raise OSError

    note.enqueue(1)
    receipt = flaky.using(delay=60).enqueue()
    keyspace.skip_delays()
    app.drain()
    note.enqueue(2)
    app.failed.retry(receipt.id)
    app.drain()
    assert ran == ["flaky", "flaky", 1, "flaky", "flaky", 2]


def test_a_groups_priority_beats_its_jobs_own_and_a_calls_beats_both(app, note, ran):
    urgent = app.job(name="urgent", priority=10)(lambda what: ran.append(what))
    members = [urgent.bind("low"), Chain(note.bind("nested")), note.using(priority=20).bind("own")]
    batch = app.enqueue(Batch(members, priority=-1, then=note.bind("then")))
    batch.add(note.bind("added"))
    app.enqueue(Chain(note.bind("step1"), urgent.bind("step2"), note.bind("step3")))
    note.enqueue("loose")
    app.drain()
    assert ran[:5] == ["own", "step1", "step2", "loose", "step3"]
    assert (set(ran[5:8]), ran[8:]) == ({"low", "nested", "added"}, ["then"])


def test_keys_take_turns_with_one_another_and_with_the_jobs_that_have_none(app, hook, note, ran):
    app.enqueue_many(hook.bind("a", number) for number in range(1, 5))
    app.enqueue_many(map(note.bind, "xyz"))
    app.enqueue_many(hook.bind("b", number) for number in range(1, 3))
    app.drain()
    rounds = [set(ran[:3]), set(ran[3:6]), set(ran[6:8]), set(ran[8:])]
    assert rounds == [{"a1", "b1", "x"}, {"a2", "b2", "y"}, {"a3", "z"}, {"a4"}]


def test_a_key_that_keeps_coming_back_does_not_keep_a_busy_one_waiting(app, hook, ran):
    @app.job(fair_by="{customer}")
    def again(customer: str, left: int):
        ran.append("again")
        if left:
            again.enqueue(customer, left - 1)

    app.enqueue_many([*[hook.bind("busy")] * 20, again.bind("other", 100)])
    app.drain()
    assert ran[:70].count("busy") == 20


@pytest.mark.parametrize("wanted", [1, 8, 200])
def test_keys_batches_and_loose_jobs_get_like_shares_however_many_are_claimed_at_once(app, hook, wanted):
    app.client.limit = None
    app.enqueue(Batch([Range(Call("member"), 1, 10**6)]))
    app.enqueue_many([*[Call("loose")] * 400, *[hook.bind("a")] * 400])
    worker, names = Worker(app, "a", retry_after=600), []
    while len(names) < 200 + 2 * wanted:
        names += (claim.job for claim in worker.fetch(wanted).claims)
    shares = [names.count(name) / len(names) for name in (b"member", b"loose", b"hook")]
    assert min(shares) > 0.2


@pytest.mark.parametrize("url", ["valkey"], indirect=True)
@pytest.mark.parametrize("nested", [False, True])
def test_a_live_job_takes_turns_with_a_batch(app, note, nested):
    inner = Batch([Range(Call("member"), 1, 10**6)])
    app.enqueue(Batch([inner] * 1500) if nested else inner)
    note.enqueue("live")
    worker, names = Worker(app, "a", retry_after=600), []
    while b"note" not in names:
        names += (claim.job for claim in worker.fetch(1).claims)
    assert len(names) <= 3


def test_a_batch_waits_for_its_first_turn_like_a_job(app, note, ran):
    app.enqueue_many(map(note.bind, "ab"))
    app.enqueue(Batch([Chain(note.bind("member"))]))
    note.enqueue("c")
    app.drain()
    assert ran == ["a", "b", "member", "c"]


def test_keys_take_turns_inside_a_batch_and_one_keys_batches_share_a_turn(app, hook, ran):
    app.enqueue(Batch([*[hook.bind("a")] * 3, hook.bind("b")]))
    app.drain()
    assert ran == ["a", "b", "a", "a"]

    ran.clear()
    for _ in range(5):
        app.enqueue(Batch([hook.bind("a")]))
    hook.enqueue("b")
    app.drain()
    assert ran.index("b") <= 1


def test_status_shows_the_busiest_keys(app, hook, keyspace):
    app.enqueue_many([*[hook.bind("big\tone")] * 3, hook.bind("small")])
    busiest = run_sync(app.client.blocking.limits.busiest("default"))
    assert [(each.key, each.waiting, each.waits_for) for each in busiest] == [
        ("big\tone", 3, "its turn"),
        ("small", 1, "its turn"),
    ]
    app.drain()
    keyspace.prune_queues(app.client.blocking)
    assert keyspace.lasting() == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priority": 101}, "priority=101 is not allowed"),
        ({"priority": 1.5}, "priority=1.5 is not allowed"),
        ({"fair_by": "{tenant}"}, "names 'tenant', which is no parameter"),
        ({"expires": 0}, "expires=0 is out of range"),
        ({"retry_on": OSError}, "retry_on with tries=1"),
        ({"retry_on": [OSError()], "tries": 2}, "Give exception classes"),
        ({"unique": True, "debounce": towline.Debounce(wait=1)}, "Choose one"),
        ({"debounce": towline.Debounce("{tenant}", wait=1)}, "names 'tenant'"),
        ({"debounce": 5}, "debounce=5 is not allowed"),
        ({"prio": 1}, "has no option 'prio'"),
    ],
)
def test_bad_options_are_refused_when_the_job_is_defined(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        towline.App().job(name="job", **options)(lambda customer: None)
