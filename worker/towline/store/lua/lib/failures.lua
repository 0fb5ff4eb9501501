-- Failed jobs, kept for 30 days.
local keys = require("keys")
local call = require("call")
local jobs = require("jobs")
local chores = require("chores")
local queues = require("queues")

local failures = {}

failures.KEPT_FOR = 30 * 86400000
local WITH_TRACEBACK = 1000

function failures.keep(job, failure, traceback)
  local index = keys.failed(job.queue)
  redis.call("HSET", keys.failures, job.id, failure .. "\n" .. job.entry)
  redis.call("ZADD", index, call.now, job.id)
  if traceback then redis.call("HSET", keys.tracebacks, job.id, traceback) end
  local too_old = redis.call("ZRANGE", index, -WITH_TRACEBACK - 1, -WITH_TRACEBACK - 1)[1]
  if too_old then redis.call("HDEL", keys.tracebacks, too_old) end
  chores.schedule_by("expire_failures", job.queue, call.now + failures.KEPT_FOR)
end

-- The failed job with this id, or nil.
function failures.find(id)
  local record = redis.call("HGET", keys.failures, id)
  return record and jobs.parse(string.sub(record, string.find(record, "\n", 1, true) + 1)) or nil
end

function failures.forget(queue, id)
  redis.call("HDEL", keys.failures, id)
  redis.call("HDEL", keys.tracebacks, id)
  redis.call("ZREM", keys.failed(queue), id)
  queues.get(queue)
end

function failures.expire(queue, budget)
  while true do
    local oldest = redis.call("ZRANGE", keys.failed(queue), 0, 0, "WITHSCORES")
    if #oldest == 0 then return end
    local due = oldest[2] + failures.KEPT_FOR
    if due > call.now or budget:spent() then return chores.schedule("expire_failures", queue, due) end
    failures.forget(queue, oldest[1])
    budget:spend_on(oldest[1])
  end
end

return failures
