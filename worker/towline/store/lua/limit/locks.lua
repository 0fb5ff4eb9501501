-- Locks, for unique jobs and for jobs that must not overlap. A lock needs no TTL: its holder's entry names
-- it, so whatever ends that job frees it. It then passes straight to its first waiter, which confirms it
-- from its slot.
local jobs = require("core.jobs")
local tasks = require("core.tasks")
local holders = require("limit.holders")
local queues = require("queue.queues")
local requeue = require("queue.requeue")

local locks = {}

local function hand_to(job, name)
  holders.set(name, { job = job.id, unconfirmed = true })
  requeue.ready(jobs.rewrite(job, { locks = name, parked = false }), true)
end

-- Gives a lock that is free, or past its TTL, to its first waiter.
function locks.pass_on(name)
  local key = keys.waiters(name)
  local text = redis.call("ZRANGE", key, "0", "0")[1]
  if not text then return redis.call("HDEL", keys.locks, name) end
  hand_to(jobs.parse(text), name)
  requeue.undefer(jobs.parse(text), key)
end

function locks.free(name, job)
  local holder = holders.get(name)
  if holder and holder.job == job.id then locks.pass_on(name) end
end

-- Frees the locks of the job's attempt, and with `final` its unique lock too.
function locks.release(job, final)
  for name in string.gmatch(job.headers.locks or "", "%S+") do locks.free(name, job) end
  local changes = { locks = false }
  if final and job.headers.unique then
    locks.free(job.headers.unique, job)
    changes.unique = false
  end
  jobs.rewrite(job, changes)
end

-- Only a lock that someone waits for needs a timer for its TTL.
function locks.watch_ttl(name, holder)
  if holder.expires and redis.call("EXISTS", keys.waiters(name)) == 1 then
    tasks.schedule("lock_ttl", name, holder.expires)
  end
end

-- Puts the job at the back of the lock's line, unless the lock has been freed since the job asked.
function locks.park(job, name)
  local holder, key = holders.live(name), keys.waiters(name)
  if not holder and redis.call("EXISTS", key) == 0 then return hand_to(job, name) end
  local last = redis.call("ZREVRANGE", key, 0, 0, "WITHSCORES")[2]
  requeue.defer(jobs.rewrite(job, { parked = name }), key, (last or 0) + 1)
  queues.count(job.queue, "parked", 1)
  if holder then locks.watch_ttl(name, holder) else locks.pass_on(name) end
end

return locks
