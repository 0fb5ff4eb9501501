#!lua flags=allow-oom
-- Changes a queue's settings. A value of false removes one.
local script = require("core.script")
local listing = require("queue.listing")
local queues = require("queue.queues")

return script.write(function(request)
  local name, queue = request.queue, queues.edit(request.queue)
  local was_stopped = queues.is_stopped(name)
  for setting, value in pairs(request.settings) do queue[setting] = value or nil end
  listing.prune(name, queue)
  if was_stopped and listing.is_in_use(name, queue) then queues.wake(name) end
  return {}
end)
