#!lua flags=allow-oom
-- Goes on with a queue's purge of a list. If none is under way, starts the one that the request gives.
local script = require("core.script")
local progress = require("group.progress")
local sifting = require("job.sifting")
local queues = require("queue.queues")

return script.once(function(request)
  local starts = request.start and not queues.get(request.queue).sifting
  if starts then sifting.start(request.queue, request.start) end
  local count = sifting.step(request.queue)
  progress.advance()
  return { started = starts or false, is_over = not queues.get(request.queue).sifting, count = string.format("%.0f", count) }
end)
