-- Puts a job where it waits for its next attempt. A member goes back to its lane. While it is deferred, which
-- is to say in a sorted set, its group has an index of it, so that a cancel can find it.
local call = require("core.call")
local jobs = require("core.jobs")
local queues = require("queue.queues")

local requeue = {}

function requeue.group_of(job) return jobs.is_member(job) and require("group.groups").get(job.group) or nil end

function requeue.is_cancelled(job)
  return jobs.is_member(job) and require("group.groups").is_halted(job.group)
end

function requeue.defer(job, key, score)
  queues.open(job.queue)
  redis.call("ZADD", key, score, job.entry)
  local group = requeue.group_of(job)
  if group then
    group.deferred = group.deferred + redis.call("SADD", keys.deferred(group.id), key .. "\t" .. job.entry)
  end
end

-- Undoes `defer`, for the job as it was stored.
function requeue.undefer(job, key)
  redis.call("ZREM", key, job.entry)
  if job.headers.parked then queues.count(job.queue, "parked", -1) end
  local group = requeue.group_of(job)
  if group then
    group.deferred = group.deferred - redis.call("SREM", keys.deferred(group.id), key .. "\t" .. job.entry)
  end
end

-- Makes the job ready, at the back of its queue or in front.
function requeue.ready(job, in_front)
  if job.headers.instance then return require("worker.inboxes").push(job) end
  local group = requeue.group_of(job)
  -- Others may be waiting for its lock. Nor may it lie in a lane, where a cancel would leave the lock held.
  if job.headers.locks or group and job.headers.unique then
    requeue.defer(job, keys.next(job.queue), call.now)
    return queues.wake(job.queue)
  end
  if not group then return queues.push(job.queue, { job.entry }, in_front) end
  group.out = group.out - 1
  require("group.lanes").push(group, job.queue, { job.entry }, 1, in_front)
end

function requeue.delay(job, due)
  job.since = math.min(due, constants.LATEST_TIME) -- Lua writes a larger number with an exponent
  requeue.defer(jobs.rewrite(job, { delay = false, at = false }), keys.delayed(job.queue), job.since)
  queues.wake(job.queue) -- so that an idle worker shortens its wait
end

return requeue
