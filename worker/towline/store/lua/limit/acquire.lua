#!lua flags=allow-oom
-- Takes a limit for a job that is in a slot, or with `free`, frees its unique lock early.
local jobs = require("core.jobs")
local script = require("core.script")
local limits = require("limit.limits")
local lines = require("limit.lines")

-- The claim may have booked an admission, or taken a place under a capacity that the code no longer has.
-- Returns whether it had.
local function give_up_earlier(job, limit)
  for _, held in ipairs(limits.parse(job.headers.limits or "")) do
    if held.name == limit.name then
      limits.give_back(held, job)
      return jobs.rewrite(job, { limits = jobs.without_limit(job.headers.limits, held.name) })
    end
  end
end

local function take(job, text)
  local limit = limits.parse(text)[1]
  local has_waited, state = give_up_earlier(job, limit), lines.state(limit.name)
  if limit.letter == "c" then
    state.capacity = limit.amount
    lines.save(limit.name, state)
  end
  if limits.closed_until(limit, job, has_waited) then return false end
  limits.take(limit, jobs.rewrite(job, { limits = jobs.with_limit(job.headers.limits, text) }))
  return true
end

return script.once(function(request)
  local entry = redis.call("HGET", keys.claims(request.worker), request.job)
  if not entry then return { taken = false } end
  local job = jobs.parse(entry)
  job.is_claimed = true
  if request.free then limits.free_unique(job, request.limit) end
  local taken = request.free or take(job, request.limit)
  redis.call("HSET", keys.claims(request.worker), job.id, job.entry)
  return { taken = taken }
end)
