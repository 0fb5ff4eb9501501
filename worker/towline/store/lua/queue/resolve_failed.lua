#!lua flags=allow-oom
-- Forgets failed jobs, or with `retry` enqueues them afresh. A group's jobs are retried through the group.
local call = require("core.call")
local Budget = require("core.budget")
local jobs = require("core.jobs")
local script = require("core.script")
local groups = require("group.groups")
local failures = require("queue.failures")
local requeue = require("queue.requeue")

return script.once(function(request)
  local reply, budget = { seen = 0, resolved = 0 }, Budget.new()
  while reply.seen < #request.ids and not budget:spent() do
    reply.seen = reply.seen + 1
    local job = failures.find(request.ids[reply.seen], budget)
    local group = job and request.retry and groups.peek(job.group)
    if job then budget:spend_on(job.entry) end
    if group then
      reply.root = group.root or group.id
    elseif job and request.retry then
      local again = jobs.parse(job.entry)
      again.group = "" -- its group, if it had one, is gone
      require("job.records").reopen(again)
      requeue.ready(jobs.renew(again, call.now))
      failures.remove(job)
    elseif job then
      failures.forget(job)
    end
    if job and not group then reply.resolved = reply.resolved + 1 end
  end
  return reply
end)
