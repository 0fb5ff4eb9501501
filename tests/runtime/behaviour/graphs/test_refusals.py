import pytest

import towline
from towline import Batch, Chain, InvalidArguments, InvalidPlan
from towline.model import graphs
from towline.outbox import payload


def cyclic(join):
    a = join.bind("a")
    b = join.bind("b", a.output)
    return Batch([a.after(b), b])


def backwards(join):
    a = join.bind("a")
    return Chain(join.bind("b", a.output), a)


def on_its_own_group(join):
    a = join.bind("a")
    return Batch([Batch([a], name="inner").after(a)])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (cyclic, r"wait for each other.*join \(at \d\) needs join \(at \d\) needs"),
        (backwards, "wait for each other"),
        (on_its_own_group, r"inner \(at 0\)"),
        (
            lambda job: Batch([job.bind("b", job.bind("a").output), job.bind("a")]),
            r"join \(at 0\).*not in the same plan",
        ),
        (lambda job: Batch([a := job.bind("a"), a, job.bind("b", a.output)]), "is in the plan twice"),
        (lambda job: Batch([job.bind("b").after(a := job.bind("a"))], then=a), "is a callback"),
        (lambda job: Batch([a := job.bind("a")], catch=job.bind("b").after(a)), "takes no after"),
        (lambda job: job.bind("b", job.bind("a").output), "is enqueued by itself"),
        (lambda job: Batch([job.bind("b")]).after(job.bind("a")), "is enqueued by itself"),
    ],
)
def test_a_plan_that_cannot_be_met_is_refused_before_anything_is_written(app, join, keyspace, make, message):
    with pytest.raises(InvalidPlan, match=message):
        app.enqueue(make(join))
    with pytest.raises(InvalidPlan, match=message):
        payload.encode(make(join))
    assert keyspace.names() == []


def test_too_many_outputs_or_edges_are_refused(app, square, see, join, monkeypatch):
    numbers = square.bind_range(0, graphs.MAX_OUTPUTS)
    with pytest.raises(InvalidPlan, match=r"1,000,001 outputs, over the limit of 1,000,000\."):
        app.enqueue(Batch([numbers], then=see.bind(numbers.output)))
    monkeypatch.setattr(graphs, "MAX_EDGES", 2)
    with pytest.raises(InvalidPlan, match="over 2 dependencies"):
        app.enqueue(Batch([a := join.bind("a"), *(join.bind(name).after(a) for name in "bcd")]))


def test_an_output_is_no_value_before_its_job_has_run(app, join, see):
    a = join.bind("a")
    with pytest.raises(TypeError, match="no value until its job has run"):
        join.bind(f"{a.output}")
    with pytest.raises(InvalidArguments, match="must be a whole argument"):
        see.bind({"page": a.output})
    with pytest.raises(InvalidArguments, match="must be a whole argument"):
        join.bind("b", [a.output, "other"])
    with pytest.raises(InvalidArguments, match="has no parameter 'c'"):
        join.bind("b", c=a.output)
    with pytest.raises(TypeError, match="is not a call"):
        join.bind("b").after(a.output)
    with pytest.raises(InvalidPlan, match="by itself"):
        app.enqueue_many([a, towline.call("join", {"name": a.output})])
    assert app.pending_count() == 0
