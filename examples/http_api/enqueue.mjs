// Enqueues a job and prints its result. It needs Node 26, TOWLINE_API and TOWLINE_DASHBOARD_TOKEN.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const { TOWLINE_API, TOWLINE_DASHBOARD_TOKEN } = process.env;

// Tries again after a lost reply, a full queue or an absent Redis. The key makes that harmless.
async function api(path, body) {
  const request = {
    method: body ? "POST" : "GET",
    headers: {
      Authorization: `Bearer ${TOWLINE_DASHBOARD_TOKEN}`,
      "Content-Type": "application/json",
      "Idempotency-Key": randomUUID(),
    },
    body: JSON.stringify(body),
  };
  for (let triesLeft = 4; ; triesLeft--) {
    const response = await fetch(TOWLINE_API + path, request).catch(() => null);
    if (response?.ok) return response.json();
    const mayPass = !response || [429, 503].includes(response.status);
    if (!(mayPass && triesLeft)) throw new Error(response ? (await response.json()).message : "No answer.");
    await sleep(1000 * (response?.headers.get("Retry-After") ?? 1));
  }
}

const args = { text: process.argv[2] ?? "a rope for towing" };
const { id } = await api("/jobs", { job: "count_words", queue: "default", args, keep: 3600 });

const job = await api(`/jobs/${id}?wait=30`);
if (job.state !== "succeeded") throw new Error(`The job's state is ${job.state}. ${job.failure?.error ?? ""}`);
console.log(job.result);
