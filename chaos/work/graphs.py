"""Batches whose members take each other's outputs. Some members fail, and what depends on them is skipped."""

from random import Random

import towline
from chaos import sending
from chaos.history import History
from chaos.jobs import Stamp, job, recorded, stamp
from chaos.journal import NOTES
from chaos.orders import QUEUE, Group, Jobs, jobs_in, token_of
from chaos.work import Violations, Work


@job()
def node(name: str, first: int, inputs: list[Stamp]) -> Stamp:
    with recorded(name, first):
        NOTES.note(name, inputs)
        return stamp()


def send_graph(app: towline.App, name: str, dice: Random) -> None:
    members: list[Jobs] = []
    calls: dict[str, towline.Call] = {}
    for index in range(dice.randint(3, 25)):
        member = f"{name}.{index}"
        if dice.random() < 0.05:
            members.append(Jobs(member, "failing"))
            [calls[member]] = sending.calls_for(members[-1])
        else:
            inputs = dice.sample(list(calls), min(index, dice.randint(0, 3)))
            members.append(Jobs(member, "node", inputs=tuple(inputs)))
            calls[member] = node.bind(member, 0, towline.outputs([calls[each] for each in inputs]))
    order = Group(name, "batch", tuple(members), ("then",), allow_failures=True)
    plans = dice.sample(list(calls.values()), len(calls))  # so that many come to their turn too early
    then = sending.calls_for(order.callbacks["then"])
    sending.enqueue(app, order, towline.Batch(plans, queue=QUEUE, allow_failures=True, then=then))


def outputs_counted(history: History) -> Violations:
    """Each member got the outputs that it asked for, in order, and from the attempts that were counted."""
    wanted = {
        jobs.name: jobs.inputs for each in history.enqueues_of("graphs") for jobs in jobs_in(each.order)
    }
    for name, moment, stamps in history.notes_of("graphs"):
        tokens = [token_of(each, 0) for each in wanted[name]]
        is_right = len(stamps) == len(tokens) and all(map(history.is_counted, tokens, stamps, strict=True))
        if not (is_right or history.may_be_forgotten(moment)):
            yield f"{name} got {stamps} from {[history.runs_of(token) for token in tokens]}"


WORK = Work(scripts=[send_graph], pause=0.4, checks={"outputs": outputs_counted})
