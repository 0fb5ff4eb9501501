#!lua flags=allow-oom
-- Changes a queue's settings.
-- Request: queue, settings (any of max_pending, suspended and paused, where false removes one).
local call = require("call")
local queues = require("queues")

return call.write(function(request)
  local queue = queues.get(request.queue)
  if queues.is_stopped(request.queue) then queues.wake(request.queue) end
  for name, value in pairs(request.settings) do queue[name] = value or nil end
  queues.save()
  return "{}"
end)
