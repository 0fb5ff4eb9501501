-- Locks, for unique jobs and for jobs that must not overlap. A lock has no TTL: its holder's entry names it,
-- so whatever ends that job frees it. It then passes straight to its first waiter, which confirms it from
-- its slot.
local keys = require("keys")
local jobs = require("jobs")
local chores = require("chores")
local queues = require("queues")
local places = require("places")
local holders = require("holders")

local locks = {}

local function hand_to(job, name)
  holders.set(name, { job = job.id, unconfirmed = true })
  places.at_front(jobs.rewrite(job, { locks = name, parked = false }))
end

-- Gives a lock that is free, or past its ceiling, to its first waiter.
function locks.pass_on(name)
  local key = keys.waiters(name)
  local entry = redis.call("ZRANGE", key, 0, 0)[1]
  if not entry then return redis.call("HDEL", keys.locks, name) end
  hand_to(jobs.parse(entry), name)
  places.rouse(jobs.parse(entry), key)
end

function locks.free(name, job)
  local holder = holders.get(name)
  if holder and holder.job == job.id then locks.pass_on(name) end
end

-- Frees the locks of the job's attempt, and with `final` its unique lock too.
function locks.release(job, final)
  for name in string.gmatch(job.notes.locks or "", "%S+") do locks.free(name, job) end
  local changes = { locks = false }
  if final and job.notes.unique then
    locks.free(job.notes.unique, job)
    changes.unique = false
  end
  jobs.rewrite(job, changes)
end

-- Only a lock that someone waits for needs a timer for its ceiling.
function locks.watch_ceiling(name, holder)
  if holder.expires and redis.call("EXISTS", keys.waiters(name)) == 1 then
    chores.schedule("lock_ceiling", name, holder.expires)
  end
end

-- Puts the job at the back of the lock's line, unless the lock has been freed since the job asked.
function locks.park(job, name)
  local holder, key = holders.live(name), keys.waiters(name)
  if not holder and redis.call("EXISTS", key) == 0 then return hand_to(job, name) end
  local last = redis.call("ZREVRANGE", key, 0, 0, "WITHSCORES")[2]
  places.rest(jobs.rewrite(job, { parked = name }), key, (last or 0) + 1)
  queues.count(job.queue, "parked", 1)
  if holder then locks.watch_ceiling(name, holder) else locks.pass_on(name) end
end

return locks
