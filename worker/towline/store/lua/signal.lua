#!lua flags=allow-oom
-- Notes the time of an interrupt or a restart. Workers hear of it with their next heartbeat.
-- Request: signal. Answer: at, which rises with each signal even if the clock steps back.
local keys = require("keys")
local call = require("call")

return call.once(function(request)
  local last = tonumber(redis.call("HGET", keys.signals, request.signal) or 0)
  local at = string.format("%.3f", math.max(tonumber(call.exactly_now()), last + 0.001))
  redis.call("HSET", keys.signals, request.signal, at)
  return { at = at }
end)
