-- Lets a job past its limits, or puts it in the line of one.
local call = require("core.call")
local jobs = require("core.jobs")
local limits = require("limit.limits")
local lines = require("limit.lines")
local queues = require("queue.queues")
local requeue = require("queue.requeue")

local waiting = {}

-- When the line must next be looked at for this job's sake.
function waiting.next_look(job, opens_at) return math.min(opens_at or call.now, (jobs.deadline(job) or math.huge) + 1) end

function waiting.is_overdue(job) return (jobs.deadline(job) or call.now) < call.now end

local function join(job, limit, opens_at)
  requeue.take_turns(jobs.rewrite(job, { parked = limit.name }), limit.name)
  lines.count(limit.name, job.queue, 1)
  lines.open_at(limit.name, job.queue, waiting.next_look(job, opens_at))
end

-- For a job that a limit has stopped in its slot. From now on it takes that one when it is claimed.
function waiting.park(job, text)
  local limit = limits.parse(text)[1]
  join(jobs.rewrite(job, { limits = jobs.with_limit(job.headers.limits, text) }), limit, limit.kind.closed_until(limit, job))
end

-- For a job that is about to be claimed. Returns false if it has been parked instead.
function waiting.admit(job)
  if waiting.is_overdue(job) then return jobs.rewrite(job, { limits = false }) end -- its worker only fails it
  local closed, opens_at = limits.first_closed(job)
  if closed then
    join(job, closed, opens_at)
    queues.note_growth(job.queue)
    return false
  end
  for _, limit in ipairs(limits.parse(job.headers.limits)) do limits.take(limit, job) end
  return true
end

-- Moves a page of a lock's waiters out of format 1. Returns whether some are left.
function waiting.upgrade(name)
  local key, text = keys.format1_waiters(name), string.sub(name, 1, 7) == "unique:" and name .. "*u" or name
  for _, entry in ipairs(redis.call("ZRANGE", key, 0, constants.PAGE - 1)) do
    waiting.park(jobs.parse(entry), text)
    requeue.undefer(jobs.parse(entry), key)
  end
  return redis.call("EXISTS", key) == 1
end

return waiting
