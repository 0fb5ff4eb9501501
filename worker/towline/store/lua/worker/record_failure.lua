#!lua flags=allow-oom
-- Writes a final failure into its claim before the failure hooks run, so that the job never runs again.
local jobs = require("core.jobs")
local script = require("core.script")

return script.write(function(request)
  local text = redis.call("HGET", keys.claims(request.worker), request.job)
  if text then
    local job = jobs.rewrite(jobs.parse(text), { failed = request.failure, traceback = request.traceback })
    redis.call("HSET", keys.claims(request.worker), job.id, job.entry)
  end
  return {}
end)
