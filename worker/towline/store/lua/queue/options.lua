-- What a new job's headers ask for: a unique lock, a delay, or a payload in a key of its own.
local call = require("core.call")
local jobs = require("core.jobs")
local holders = require("limit.holders")

local options = {}

local locked_here = {}

-- Returns the job, and the id of the job that makes it a duplicate, if there is one.
function options.read(text)
  local job = assert(jobs.parse(text), "The entry is garbled.")
  if job.headers.payload then
    assert(redis.call("EXISTS", keys.payload(job.id)) == 1, "The job's arguments have not arrived.")
  end
  local name = job.headers.unique
  return job, name and (locked_here[name] or (holders.live(name) or {}).job)
end

-- Writes nothing yet. Returns the entry for the ready list, or nil if the job is delayed.
function options.accept(job)
  job.accepted, job.due, job.ttl = true, jobs.first_due(job, call.now), job.headers.unique_ttl
  if job.headers.unique then locked_here[job.headers.unique] = job.id end
  if job.ttl then jobs.rewrite(job, { unique_ttl = false }) end
  return not job.due and job.entry or nil
end

-- `written` is false if the accepted jobs are refused after all.
function options.apply(new_jobs, written)
  for _, job in ipairs(new_jobs) do
    local taken, headers = written and job.accepted, job.headers
    if headers.payload then redis.call(taken and "PERSIST" or "UNLINK", keys.payload(job.id)) end
    if taken and headers.unique then
      holders.set(headers.unique, { job = job.id, expires = job.ttl and call.now + job.ttl })
    end
    if taken and job.due then require("queue.requeue").delay(job, job.due) end
  end
end

return options
