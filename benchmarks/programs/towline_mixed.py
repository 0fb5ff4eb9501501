"""Towline: the mixed workload. Run as a program, it is its producer."""

import asyncio
import time

import harness
import mixed
from mixed import ORDER, Receipt
from payloads import Order

import towline

app = towline.App()


async def async_fulfil(number: int, sent_at: float, order: Order) -> Receipt:
    await asyncio.sleep(mixed.begin(number, sent_at))
    return mixed.end(number, order)


def sync_fulfil(number: int, sent_at: float, order: Order) -> Receipt:
    time.sleep(mixed.begin(number, sent_at))
    return mixed.end(number, order)


fulfil = app.job(tries=2, keep=mixed.KEEP_SECONDS)(sync_fulfil if "def" in harness.VARIANT else async_fulfil)
end_batch = app.job(mixed.end_batch)


async def send(numbers: range, sent_at: float) -> object:
    if len(numbers) == 1:
        return await fulfil.aenqueue(numbers[0], sent_at, ORDER)
    members = [fulfil.bind(number, sent_at, ORDER) for number in numbers]
    return await app.aenqueue(towline.Batch(members, then=end_batch.bind(numbers[0])))


if __name__ == "__main__":
    with harness.new_runner() as runner:
        mixed.produce(lambda phase: runner.run(mixed.send_from_tasks(send, phase)), lambda job: job.result())
