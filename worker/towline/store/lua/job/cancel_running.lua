#!lua flags=allow-oom
-- Asks a claimed job to stop. Its worker hears of that with its next heartbeat. However the job then goes back,
-- it is cancelled instead.
local jobs = require("core.jobs")
local script = require("core.script")
local claimed = require("job.claimed")

return script.write(function(request)
  local worker, text = claimed.find(request.id)
  if not worker then return { is_running = false } end
  redis.call("HSET", keys.claims(worker), request.id, jobs.rewrite(jobs.parse(text), { cancelled = 1 }).entry)
  if request.force or not redis.call("HGET", keys.cancels(worker), request.id) then
    redis.call("HSET", keys.cancels(worker), request.id, request.force and "force" or "ask")
  end
  return { is_running = true }
end)
