-- Failed jobs, kept for 30 days.
local call = require("core.call")
local jobs = require("core.jobs")
local tasks = require("core.tasks")
local queues = require("queue.queues")

local failures = {}

failures.KEPT_FOR = 30 * 86400000
local WITH_TRACEBACK = 1000

function failures.keep(job, failure, traceback)
  local index = keys.failed(job.queue)
  queues.open(job.queue)
  redis.call("HSET", keys.failures, job.id, failure .. "\n" .. job.entry)
  redis.call("ZADD", index, call.now_text, job.id)
  if traceback then redis.call("HSET", keys.tracebacks, job.id, traceback) end
  local too_old = redis.call("ZRANGE", index, -WITH_TRACEBACK - 1, -WITH_TRACEBACK - 1)[1]
  if too_old then redis.call("HDEL", keys.tracebacks, too_old) end
  tasks.schedule_by("expire_failures", job.queue, call.now + failures.KEPT_FOR)
end

-- A failure that no worker has described.
function failures.describe(id, job, queue, reason, message)
  return cjson.encode({ id = id, job = job, queue = queue, arguments = "", reason = reason, error = message })
end

-- The failed job with this id, or nil.
function failures.find(id)
  local record = redis.call("HGET", keys.failures, id)
  return record and jobs.parse(string.sub(record, string.find(record, "\n", 1, true) + 1)) or nil
end

-- For a job that is to run again, and so keeps its payload.
function failures.remove(queue, id)
  redis.call("HDEL", keys.failures, id)
  redis.call("HDEL", keys.tracebacks, id)
  redis.call("ZREM", keys.failed(queue), id)
  queues.open(queue)
end

function failures.forget(queue, id)
  failures.remove(queue, id)
  redis.call("UNLINK", keys.payload(id))
end

function failures.expire(queue, budget)
  while true do
    local oldest = redis.call("ZRANGE", keys.failed(queue), 0, 0, "WITHSCORES")
    if #oldest == 0 then return end
    local due = oldest[2] + failures.KEPT_FOR
    if due > call.now or budget:spent() then return tasks.schedule("expire_failures", queue, due) end
    failures.forget(queue, oldest[1])
    budget:spend_on(oldest[1])
  end
end

return failures
