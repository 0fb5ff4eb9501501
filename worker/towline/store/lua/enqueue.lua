#!lua
-- Enqueues jobs that belong to no group: all of them, or none if a queue has no room.
-- Request: limit (the producer's max_pending), later (queue -> jobs in the calls that follow), once (a
--   name and a time, for which only the first caller enqueues). Blob: entries.
-- Answer: full or repeated, if refused.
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

local function write(new_jobs)
  local ready = {}
  for _, job in ipairs(new_jobs) do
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

  local new_jobs, wanted, since = {}, request.later or {}, tostring(call.now)
  for index, line in ipairs(call.split("\n")) do
    local job = jobs.parse(since .. line)
    new_jobs[index], wanted[job.queue] = job, (wanted[job.queue] or 0) + 1
  end
  local full = refusal(wanted, request.limit)
  if not full then write(new_jobs) end
  if once and not full then redis.call("SET", once, 1, "PXAT", math.max(call.now, request.once.at) + ONCE_KEPT_FOR) end
  queues.save()
  return { full = full }
end)
