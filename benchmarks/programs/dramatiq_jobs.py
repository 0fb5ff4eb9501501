"""Dramatiq: a producer only, since it is a rival at enqueueing and not at draining."""

import dramatiq
import harness
from dramatiq.brokers.redis import RedisBroker

dramatiq.set_broker(RedisBroker(url=harness.URL))


@dramatiq.actor
def noop(value: int) -> None:
    pass


def enqueue(numbers: range) -> None:
    if "16 threads" in harness.VARIANT:
        harness.from_threads(noop.send, numbers)
        return
    for number in numbers:
        noop.send(number)


def fill() -> None:
    harness.time_enqueue(enqueue)


if __name__ == "__main__":
    harness.main(fill)
