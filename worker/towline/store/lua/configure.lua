#!lua flags=allow-oom
-- Sets a queue's limit and whether workers may claim from it.
-- Request: queue, max_pending (absent for the default), suspended.
local call = require("call")
local queues = require("queues")

return call.write(function(request)
  local queue = queues.get(request.queue)
  if queue.suspended and not request.suspended then queues.wake(request.queue) end
  queue.max_pending, queue.suspended = request.max_pending, request.suspended or nil
  queues.save()
  return "{}"
end)
