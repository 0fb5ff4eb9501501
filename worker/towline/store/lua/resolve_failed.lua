#!lua flags=allow-oom
-- Forgets failed jobs, and with `retry` enqueues them afresh. A group's jobs are retried through the group.
-- Request: ids, retry. Answer: seen (how many of the ids it got to), resolved (how many of those it acted on),
-- and root (a group to retry instead).
local call = require("call")
local Budget = require("budget")
local jobs = require("jobs")
local queues = require("queues")
local groups = require("groups")
local failures = require("failures")
local places = require("places")

return call.once(function(request)
  local answer, budget = { seen = 0, resolved = 0 }, Budget.new()

  local function resolve(job)
    if request.retry then
      local group = job.group ~= "" and groups.get(job.group)
      if group then
        answer.root = groups.root(group).id
        return
      end
      job.group = "" -- its group, if it had one, is gone
      places.at_back(jobs.renew(job, call.now))
    end
    failures.forget(job.queue, job.id)
    answer.resolved = answer.resolved + 1
  end

  while answer.seen < #request.ids and not budget:spent() do
    answer.seen = answer.seen + 1
    local job = failures.find(request.ids[answer.seen])
    if job then
      budget:spend_on(job.entry)
      resolve(job)
    end
  end
  queues.save()
  return answer
end)
