#!lua flags=allow-oom
-- Forgets a failed job, and with `retry` enqueues it afresh. A group's jobs are retried through the group.
-- Request: id, retry. Answer: missing, or root (the group to retry instead).
local call = require("call")
local jobs = require("jobs")
local queues = require("queues")
local groups = require("groups")
local failures = require("failures")
local places = require("places")

return call.once(function(request)
  local job = failures.find(request.id)
  if not job then return { missing = true } end
  if request.retry then
    local group = job.group ~= "" and groups.get(job.group)
    if group then return { root = groups.root(group).id } end
    job.group = "" -- its group, if it had one, is gone
    places.at_back(jobs.renew(job, call.now))
  end
  failures.forget(job.queue, job.id)
  queues.save()
  return {}
end)
