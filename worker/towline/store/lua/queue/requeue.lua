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

-- Jobs with no key of their own share one.
function requeue.fair_key(job)
  local group = not job.headers.fair_key and requeue.group_of(job)
  return job.headers.fair_key or group and require("group.groups").fair_key(group) or ""
end

local function index(job, key)
  local group = requeue.group_of(job)
  if group then
    group.deferred = group.deferred + redis.call("SADD", keys.deferred(group.id), key .. "\t" .. job.entry)
  end
end

-- Puts the job among its queue's turns, or in one of its lines.
function requeue.take_turns(job, line, in_front)
  local turns = require("queue.turns")
  queues.open(job.queue)
  turns.add(job.queue, line, job.entry, job.headers.priority or 0, requeue.fair_key(job), in_front)
  index(job, turns.key(job.queue, line))
  if line and job.headers.keep then require("job.records").note(job, "blocked") end
end

-- Takes the job, as it was stored, out of the sorted set `key`.
function requeue.undefer(job, key)
  local headers, queue = job.headers, job.queue
  local line = headers.parked and key == keys.line(queue, headers.parked) and headers.parked or nil
  if line or key == keys.turns(queue) then
    require("queue.turns").remove(queue, line, job.entry, headers.priority or 0, requeue.fair_key(job))
    if line then require("limit.lines").count(line, queue, -1) end
  else
    redis.call("ZREM", key, job.entry)
    if key ~= keys.delayed(queue) then queues.count(queue, "parked", -1) end -- a line of format 1
    if headers.debounce then redis.call("HDEL", keys.debounced, string.match(headers.debounce, "^%S*")) end
  end
  local group = requeue.group_of(job)
  if not group then return end
  group.deferred = group.deferred - redis.call("SREM", keys.deferred(group.id), key .. "\t" .. job.entry)
  if group.expands then require("group.lanes").resume(group) end
end

-- Makes the job ready, at the back of its queue or in front.
function requeue.ready(job, in_front)
  local headers = job.headers
  if headers.keep then require("job.records").note(job, "waiting") end
  if headers.instance then return require("worker.inboxes").push(job) end
  local group = requeue.group_of(job)
  -- A member with a unique lock may not lie in a lane, where a cancel would leave the lock held.
  if group and headers.unique or not group and (headers.priority or headers.fair_key) then
    requeue.take_turns(job, nil, in_front or group)
    return queues.wake(job.queue)
  end
  if not group then return queues.push(job.queue, { job.entry }, in_front) end
  local lanes = require("group.lanes")
  group.out = group.out - 1
  -- Behind a range, it would wait until all of that had been written out.
  lanes.push(group, lanes.name(job.queue, headers.priority), { job.entry }, 1, in_front or group.expands)
end

function requeue.delay(job, due)
  local key = keys.delayed(job.queue)
  job.since = math.min(due, constants.LATEST_TIME) -- Lua writes a larger number with an exponent
  queues.open(job.queue)
  redis.call("ZADD", key, job.since, jobs.rewrite(job, { delay = false, at = false }).entry)
  index(job, key)
  if job.headers.keep then require("job.records").note(job, "delayed") end
  queues.wake(job.queue) -- so that an idle worker shortens its wait
end

-- For a job that is to run again after `delay` milliseconds.
function requeue.again(job, delay)
  local group = requeue.group_of(job)
  if delay > 0 or group and group.expands then return requeue.delay(job, call.now + delay + 1) end
  requeue.ready(job)
end

return requeue
