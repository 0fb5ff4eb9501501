// BullMQ on Node: its producers, and the worker, `work CONCURRENCY`.

const { FlowProducer, Queue, Worker } = require("bullmq");
const harness = require("./harness.js");

const { hostname, port } = new URL(process.env.BENCH_URL);
const connection = { host: hostname, port: Number(port) };
const queueName = "default";
const text = harness.VARIANT.includes("100 KB") ? "x".repeat(100_000) : undefined;
const BULK = text ? 50 : 1000;

const failsOnce = harness.VARIANT.includes("failing once");

const noop = (number) => ({ name: "noop", data: { value: text ?? number }, ...(failsOnce && { opts: { attempts: 2 } }) });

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

async function small_groups() {
  const flows = new FlowProducer({ connection });
  const step = (number, children) => ({ ...noop(number), queueName, children });
  const members = (number) =>
    harness.VARIANT.includes("chains") ? [step(number, [step(number)])] : [step(0), step(1), step(2)];
  const send = (number) => flows.add({ name: "endGroup", queueName, children: members(number) });
  await harness.timeGroup((count) => harness.fromTasks(send, count));
  await flows.close();
}

function work(concurrency) {
  const jobs = { noop: harness.tick, callback: harness.callBack, endGroup: harness.endGroup };
  const run = async (job) => {
    jobs[job.name]();
    if (failsOnce && job.attemptsMade === 0) throw new Error("The supplier is down.");
  };
  new Worker(queueName, run, { connection, concurrency: Number(concurrency), removeOnComplete: { count: 0 } });
}

const [command, ...args] = process.argv.slice(2);
({ fill, batch, small_groups, work })[command](...args);
