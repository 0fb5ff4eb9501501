// No-op jobs for BullMQ. `fill` fills the queue, and `work CONCURRENCY` drains it.

const { writeFileSync } = require("node:fs");
const { Queue, Worker } = require("bullmq");

const { hostname, port } = new URL(process.env.BENCH_URL);
const connection = { host: hostname, port: Number(port) };
const jobs = Number(process.env.BENCH_JOBS);
const warmUp = Number(process.env.BENCH_WARM_UP);
const BULK = 1000;

async function fill() {
  const queue = new Queue("default", { connection });
  for (let first = 0; first < jobs; first += BULK) {
    const length = Math.min(BULK, jobs - first);
    await queue.addBulk(Array.from({ length }, (_, index) => ({ name: "noop", data: { number: first + index } })));
  }
  await queue.close();
}

function work(concurrency) {
  let count = 0;
  let started;
  async function noop() {
    count += 1;
    if (count === warmUp) {
      started = performance.now();
    } else if (count === jobs) {
      const rate = (jobs - warmUp) / ((performance.now() - started) / 1000);
      writeFileSync(process.env.BENCH_RESULT, String(rate));
    }
  }
  new Worker("default", noop, { connection, concurrency: Number(concurrency), removeOnComplete: { count: 0 } });
}

const [command, ...args] = process.argv.slice(2);
({ fill, work })[command](...args);
