#!lua flags=allow-oom
-- Notes the time of an interrupt or a restart. Workers hear of it with their next heartbeat.
-- Request: signal. Answer: at.
local keys = require("keys")
local call = require("call")

return call.once(function(request)
  redis.call("HSET", keys.signals, request.signal, call.exactly_now())
  return { at = call.exactly_now() }
end)
