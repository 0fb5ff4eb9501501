// BullMQ on Node: the producers `fill` and `batch`, and the worker, `work CONCURRENCY`.

const { FlowProducer, Queue, Worker } = require("bullmq");
const harness = require("./harness.js");

const { hostname, port } = new URL(process.env.BENCH_URL);
const connection = { host: hostname, port: Number(port) };
const queueName = "default";
const text = harness.VARIANT.includes("100 KB") ? "x".repeat(100_000) : undefined;
const BULK = text ? 50 : 1000;

const noop = (number) => ({ name: "noop", data: { value: text ?? number } });

async function fill() {
  const queue = new Queue(queueName, { connection });
  await harness.timeEnqueue(async (start, stop) => {
    for (let first = start; first < stop; first += BULK) {
      const length = Math.min(BULK, stop - first);
      await queue.addBulk(Array.from({ length }, (_, index) => noop(first + index)));
    }
  });
  await queue.close();
}

async function batch() {
  const flows = new FlowProducer({ connection });
  await harness.timeGroup((length) => {
    const children = Array.from({ length }, (_, number) => ({ ...noop(number), queueName }));
    return flows.add({ name: "callback", queueName, children });
  });
  await flows.close();
}

function work(concurrency) {
  const run = async (job) => (job.name === "callback" ? harness.callBack() : harness.tick());
  new Worker(queueName, run, { connection, concurrency: Number(concurrency), removeOnComplete: { count: 0 } });
}

const [command, ...args] = process.argv.slice(2);
({ fill, batch, work })[command](...args);
