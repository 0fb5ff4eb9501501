-- A queue's recent successes and cancels, which store/recent.py describes. Each call adds one line to a string.
-- When that is full it replaces the one before it, so there are never more than two.
local call = require("core.call")

local recent = {}

local MOST_BYTES, KEPT_FOR, RENEWED_EVERY = 131072, 7 * 86400000, 2048

function recent.add(queue, line)
  local key = keys.recent(queue)
  local length = redis.call("APPEND", key, call.now_text .. line .. "\n")
  if length % RENEWED_EVERY > #line + 14 and length > #line + 14 then return end
  redis.call("PEXPIRE", key, KEPT_FOR)
  redis.call("ZADD", keys.recent_queues, call.now_text, queue)
  redis.call("PEXPIRE", keys.recent_queues, KEPT_FOR)
  local stale = redis.call("ZRANGEBYSCORE", keys.recent_queues, "-inf", call.now - KEPT_FOR, "LIMIT", 0, 1)[1]
  if stale then redis.call("ZREM", keys.recent_queues, stale) end
  if length > MOST_BYTES then redis.call("RENAME", key, keys.less_recent(queue)) end
end

function recent.add_cancel(job)
  recent.add(job.queue, "\tcancelled\t\t" .. job.id .. "\t" .. require("core.jobs").name(job) .. "\t\t\t" .. job.group)
end

-- Returns whether there was any.
function recent.evict_oldest()
  local queue = redis.call("ZRANGE", keys.recent_queues, 0, 0)[1]
  if not queue then return false end
  redis.call("UNLINK", keys.recent(queue), keys.less_recent(queue))
  redis.call("ZREM", keys.recent_queues, queue)
  return true
end

function recent.bytes()
  local sample, bytes = redis.call("ZREVRANGE", keys.recent_queues, 0, 9), 0
  for _, queue in ipairs(sample) do
    bytes = bytes + redis.call("STRLEN", keys.recent(queue)) + redis.call("STRLEN", keys.less_recent(queue))
  end
  return math.floor(bytes * redis.call("ZCARD", keys.recent_queues) / math.max(1, #sample))
end

return recent
