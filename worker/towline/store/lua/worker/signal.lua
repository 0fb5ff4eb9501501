#!lua flags=allow-oom
-- Stamps an interrupt or a restart. Workers hear of it with their next heartbeat. A stamp is the time, but
-- always above the last one, even if the clock has stepped back.
local call = require("core.call")
local script = require("core.script")

return script.once(function(request)
  local last = tonumber(redis.call("HGET", keys.signals, request.signal) or 0)
  local stamp = string.format("%.3f", math.max(call.time[1] * 1000 + call.time[2] / 1000, last + 0.001))
  redis.call("HSET", keys.signals, request.signal, stamp)
  return { stamp = stamp }
end)
