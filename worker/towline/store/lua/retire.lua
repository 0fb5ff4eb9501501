#!lua flags=allow-oom
-- Ends a worker's life, once its jobs have stopped. Its claims go back to the head of their queues.
-- Request: worker, fates (job id -> crashed or timed_out), stacks (job id -> where it hung).
local call = require("call")
local progress = require("progress")
local workers = require("workers")

return call.write(function(request)
  workers.retire(request.worker, function(id) return request.fates[id] end, request.stacks)
  progress.save()
  return "{}"
end)
