#!lua flags=allow-oom
-- Writes a final failure into its claim before the failure hooks run, so that the job never runs again.
-- Request: worker, job, failure, traceback.
local keys = require("keys")
local call = require("call")
local jobs = require("jobs")

return call.write(function(request)
  local entry = redis.call("HGET", keys.claims(request.worker), request.job)
  if entry then
    local job = jobs.rewrite(jobs.parse(entry), { failed = request.failure, traceback = request.traceback })
    redis.call("HSET", keys.claims(request.worker), job.id, job.entry)
  end
  return "{}"
end)
