#!lua flags=allow-oom
-- Forgets a schedule and the runs in its line. Those that have started go on.
-- Request: schedule.
local keys = require("keys")
local call = require("call")
local chores = require("chores")

return call.write(function(request)
  local id = request.schedule
  for _, run in ipairs(redis.call("LRANGE", keys.line(id), 0, -1)) do chores.schedule("purge", run) end
  redis.call("DEL", keys.line(id), keys.schedule(id))
  redis.call("HDEL", keys.schedules, id)
  return "{}"
end)
