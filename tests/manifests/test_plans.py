import json

import pytest

from tests.manifests.resources import batch
from towline import plans
from towline.manifests import Batch


def plan_of(*jobs, **spec):
    return Batch.model_validate(batch("import", *jobs, **spec)).to_plan()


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

    assert Batch.model_validate(manifest).spec.named_queues == {"imports", "slow", "mail"}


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
