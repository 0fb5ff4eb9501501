from django.dispatch import receiver
from django.tasks import task
from django.tasks.signals import task_enqueued, task_finished, task_started


class Declined(Exception):
    pass


@receiver([task_enqueued, task_started, task_finished])
def tell(sender, task_result, **_):
    print(f"signal {sender.__name__} {task_result.task.name} {task_result.status} {len(task_result.errors)}")


@task
def add(a, b=0):
    return (a + b, "sum")


@task(takes_context=True, queue_name="mail", priority=5)
async def whoami(context):
    return [context.task_result.id, context.attempt]


@task
def decline():
    raise Declined("no funds")
