-- Takes in new jobs that belong to no group. A unique job's lock is written together with the job.
local call = require("call")
local jobs = require("jobs")
local queues = require("queues")

local intake = {}

local claimed_here = {}

-- The id of the job that makes this one a duplicate, if there is one.
function intake.holder_before(job)
  local name = job.notes.unique
  if not name then return nil end
  local holder = claimed_here[name] or (require("holders").live(name) or {}).job
  claimed_here[name] = holder or job.id
  return holder
end

function intake.write(new_jobs)
  local ready = {}
  for _, job in ipairs(new_jobs) do
    if job.notes.unique then
      local ceiling = job.notes.ceiling
      require("holders").set(job.notes.unique, { job = job.id, expires = ceiling and call.now + ceiling })
      if ceiling then jobs.rewrite(job, { ceiling = false }) end
    end
    local due = jobs.first_due(job, call.now)
    if due then
      require("places").delay(job, due)
    else
      ready[job.queue] = ready[job.queue] or {}
      table.insert(ready[job.queue], job.entry)
    end
  end
  for queue, entries in pairs(ready) do queues.push(queue, entries) end
end

return intake
