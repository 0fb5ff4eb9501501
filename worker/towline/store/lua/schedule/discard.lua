#!lua flags=allow-oom
-- Forgets a schedule and its queued runs. Those that have started go on.
local script = require("core.script")
local tasks = require("core.tasks")

return script.write(function(request)
  local id = request.schedule
  for _, run in ipairs(redis.call("LRANGE", keys.queued_runs(id), 0, -1)) do tasks.schedule("purge", run) end
  redis.call("DEL", keys.queued_runs(id), keys.schedule(id))
  redis.call("HDEL", keys.schedules, id)
  return {}
end)
