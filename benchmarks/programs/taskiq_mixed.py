"""taskiq: the mixed workload. Run as a program, it is its producer."""

import asyncio

import harness
import mixed
from mixed import ORDER, Receipt
from payloads import Order
from redis.asyncio import Redis
from taskiq import SimpleRetryMiddleware
from taskiq_redis import RedisAsyncResultBackend, RedisStreamBroker

broker = RedisStreamBroker(harness.URL)
broker.with_result_backend(RedisAsyncResultBackend(harness.URL, result_ex_time=mixed.KEEP_SECONDS))
broker.add_middlewares(SimpleRetryMiddleware())
counters = Redis.from_url(harness.URL)


@broker.task(task_name="fulfil", retry_on_error=True, max_retries=2)
async def fulfil(number: int, sent_at: float, order: Order, batch: int | None = None) -> Receipt:
    await asyncio.sleep(mixed.begin(number, sent_at))
    receipt = mixed.end(number, order)
    # taskiq has no batches. A counter is the cheapest stand-in, though a crash could make it count twice.
    if batch is not None and await counters.incr(f"batch:{batch}") == mixed.BATCH_SIZE:
        await end_batch.kiq(batch)
    return receipt


@broker.task(task_name="end_batch")
async def end_batch(first: int) -> None:
    mixed.end_batch(first)


async def send(numbers: range, sent_at: float) -> object:
    if len(numbers) == 1:
        return await fulfil.kiq(numbers[0], sent_at, ORDER)
    return await asyncio.gather(*(fulfil.kiq(number, sent_at, ORDER, numbers[0]) for number in numbers))


if __name__ == "__main__":
    with harness.new_runner() as runner:
        runner.run(broker.startup())
        mixed.produce(
            lambda phase: runner.run(mixed.send_from_tasks(send, phase)),
            lambda job: runner.run(job.wait_result()).return_value,
        )
        runner.run(broker.shutdown())
