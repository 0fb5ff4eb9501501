-- Failed jobs as format 1 kept them: in one hash, with an index for each queue. They stay there until they go.
local jobs = require("core.jobs")

local format1_failures = {}

-- The job, with its `cause` and its `record` as a chunk would give them, or nil.
function format1_failures.find(id)
  local cause, entry = string.match(redis.call("HGET", keys.format1_failures, id) or "", "^([^\n]*)\n(.*)$")
  local job = cause and jobs.parse(entry)
  if not job then return nil end
  job.cause, job.record = cause, (redis.call("ZSCORE", keys.format1_failed(job.queue), id) or "0") .. "\t\t" .. entry
  return job
end

function format1_failures.remove(queue, id)
  redis.call("HDEL", keys.format1_failures, id)
  redis.call("HDEL", keys.tracebacks, id)
  redis.call("ZREM", keys.format1_failed(queue), id)
end

return format1_failures
