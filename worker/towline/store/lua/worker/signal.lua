#!lua flags=allow-oom
-- Stamps an interrupt or a restart. Workers hear of it with their next heartbeat. A stamp is the time, but
-- always above the last one, even if the clock has stepped back.
local call = require("core.call")
local script = require("core.script")

local HEARD_WITHIN = 86400000

return script.once(function(request)
  local stamp = call.time[1] * 1000 + call.time[2] / 1000
  for _, last in ipairs(redis.call("HMGET", keys.signals, "interrupt", "restart", "queue_restart")) do
    stamp = math.max(stamp, (last or 0) + 0.001)
  end
  stamp = string.format("%.3f", stamp)
  redis.call("HSET", keys.signals, request.queues and "queue_restart" or request.signal, stamp)
  for _, queue in ipairs(request.queues or {}) do redis.call("SET", keys.restart(queue), stamp, "PX", HEARD_WITHIN) end
  return { stamp = stamp }
end)
