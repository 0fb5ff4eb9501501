import json

import pytest

from dev.resources import batch, chain, schedule
from towline.manifests import Batch, Chain, Schedule, runs
from towline.model import plans


def plan_of(*jobs, **spec):
    return runs.plan_of(Batch.model_validate(batch("import", *jobs, **spec)))


def test_each_is_laid_over_args():
    plan = plan_of(
        {"job": "resize", "args": {"width": 10, "self": 1}, "each": [{"path": "a"}, {"width": 20}]}
    )

    assert [json.loads(call.arguments) for call in plan.members] == [
        {"width": 10, "self": 1, "path": "a"},
        {"width": 20, "self": 1},
    ]


def test_an_empty_each_makes_no_job():
    assert plan_of({"job": "resize", "each": []}).members == ()


def test_a_range_stays_one_member_however_long():
    plan = plan_of({"job": "rows", "queue": "slow", "range": {"first": 1, "last": 10**12, "size": 500}})

    assert plan.members == (plans.Range(plans.Call("rows", b"{}", plans.Route("slow")), 1, 10**12, 500),)


def test_options_and_callbacks_reach_the_plan():
    callbacks = {role: [{"job": f"on_{role}"}] for role in ("then", "catch", "finally")}

    plan = plan_of(allowFailures=True, maxFailures=0, parallelism=3, **callbacks)

    assert (plan.name, plan.queue) == ("import", "imports")
    assert (plan.allow_failures, plan.max_failures, plan.parallelism) == (True, 0, 3)
    assert plan.callbacks == {role: (plans.Call(f"on_{role}"),) for role in callbacks}


def test_the_queues_of_entries_and_callbacks_are_named():
    manifest = batch(
        "import", {"job": "a"}, {"job": "b", "queue": "slow"}, catch=[{"job": "c", "queue": "mail"}]
    )

    assert plans.queues_of(runs.plan_of(Batch.model_validate(manifest))) == {"imports", "slow", "mail"}


@pytest.mark.parametrize(
    "jobs",
    [
        [{"job": "large", "args": {"text": "x" * 500_000}, "each": [{}] * 10_000}],
        [{"job": "many", "each": [{}] * 10_000}] * 6,
    ],
)
def test_a_small_manifest_cannot_expand_without_bound(jobs):
    with pytest.raises(ValueError, match="Use a range"):
        plan_of(*jobs)


def test_a_range_does_not_silently_replace_an_argument():
    with pytest.raises(ValueError, match="args of rows hold first or last"):
        plan_of({"job": "rows", "args": {"last": 3}, "range": {"first": 1, "last": 9, "size": 2}})


def test_nested_groups_pass_their_queues_down():
    pages = {"batch": {"jobs": [{"job": "page"}, {"job": "cover", "queue": "art"}]}, "queue": "pdf"}
    plan = runs.plan_of(Chain.model_validate(chain("c", {"job": "charge"}, pages, catch=[{"job": "alert"}])))

    assert [(call.job, queue) for call, queue in plans.calls_of(plan)] == [
        ("charge", "imports"),
        ("page", "pdf"),
        ("cover", "art"),
        ("alert", "imports"),
    ]


def test_the_limit_on_listed_jobs_covers_nested_batches():
    step = {"batch": {"jobs": [{"job": "many", "each": [{}] * 10_000}]}}

    with pytest.raises(ValueError, match="Use a range"):
        runs.plan_of(Chain.model_validate(chain("c", *[step] * 6)))


def test_arguments_that_no_job_would_get_are_refused():
    with pytest.raises(ValueError, match="stands beside chain"):
        plan_of({"chain": [{"job": "fetch"}], "args": {"id": 1}})


def test_a_scheduled_run_must_fit_one_atomic_change():
    run = {"batch": {"jobs": [{"job": "many", "each": [{}] * 2000}]}}

    with pytest.raises(ValueError, match=r"spec\.run lists more than"):
        Schedule.model_validate(schedule(run=run)).to_plan()


def test_priorities_keys_and_times_reach_the_calls():
    entry = {"job": "a", "priority": 5, "fairKey": "acme", "expiresSeconds": 2, "timeoutSeconds": 3}
    plan = plan_of(entry, {"chain": [{"job": "b"}], "priority": 1}, priority=-10)

    call, chain = plan.members
    assert (plan.priority, call.route.priority, chain.priority) == (-10, 5, 1)
    assert call.headers == {"fair_key": "=acme", "expires": 2000, "timeout": 3000}
    with pytest.raises(ValueError, match="expiresSeconds=2 stands beside chain"):
        plan_of({"chain": [{"job": "b"}], "expiresSeconds": 2})
