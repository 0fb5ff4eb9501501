#!lua flags=allow-oom
-- Ends a worker, once its jobs have stopped. Its claims go back to the head of their queues.
local script = require("core.script")
local workers = require("worker.workers")

return script.write(function(request)
  workers.retire(request.worker, function(job) return request.blamed[job.id] end)
  return {}
end)
