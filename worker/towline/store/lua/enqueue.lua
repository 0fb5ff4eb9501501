#!lua
-- Enqueues jobs that belong to no group: all of them, or none if a queue has no room.
-- Request: limit (the producer's max_pending), later (queue -> jobs in the calls that follow), once (a
--   name and a time, for which only the first caller enqueues). Blob: entries.
-- Answer: full or repeated, if refused; duplicates (a line's number -> the job that holds its lock).
local keys = require("keys")
local call = require("call")
local jobs = require("jobs")
local queues = require("queues")

local ONCE_KEPT_FOR = 25 * 3600000

local function refusal(wanted, limit)
  for queue, count in pairs(wanted) do
    local full = queues.refusal(queue, count, limit)
    if full then return full end
  end
end

local claimed_here = {}

-- The job that makes this one a duplicate, if there is one.
local function holder_before(job)
  local name = job.notes.unique
  if not name then return nil end
  local holder = claimed_here[name] or (require("holders").live(name) or {}).job
  claimed_here[name] = holder or job.id
  return holder
end

local function write(new_jobs)
  local ready = {}
  for _, job in ipairs(new_jobs) do
    if job.notes.unique then
      require("holders").set(job.notes.unique, { job = job.id, expires = job.notes.ceiling and call.now + job.notes.ceiling })
      jobs.rewrite(job, { ceiling = false })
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

return call.once(function(request)
  local once = request.once and keys.once(request.once.name .. ":" .. request.once.at)
  if once and redis.call("EXISTS", once) == 1 then return { repeated = true } end

  local new_jobs, duplicates, wanted, since = {}, nil, request.later or {}, tostring(call.now)
  for index, line in ipairs(call.split("\n")) do
    local job = jobs.parse(since .. line)
    local holder = holder_before(job)
    if holder then
      duplicates = duplicates or {}
      duplicates[tostring(index)] = holder
    else
      new_jobs[#new_jobs + 1], wanted[job.queue] = job, (wanted[job.queue] or 0) + 1
    end
  end
  local full = refusal(wanted, request.limit)
  if not full then write(new_jobs) end
  if once and not full then redis.call("SET", once, 1, "PXAT", math.max(call.now, request.once.at) + ONCE_KEPT_FOR) end
  queues.save()
  return { full = full, duplicates = duplicates }
end)
