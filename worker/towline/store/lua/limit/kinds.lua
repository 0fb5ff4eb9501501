-- The kinds of limit. model/limits.py says how one is written. Each kind has three functions:
--
--   closed_until(limit, job)   nil if the job may have it, or else when that may change by itself
--   take(limit, job)
--   give_back(limit, job)      returns whether that made room
local call = require("core.call")
local jobs = require("core.jobs")
local lines = require("limit.lines")

local lock, try_lock, unique, concurrency, rate = {}, {}, {}, {}, {}

local kinds = { [""] = lock, t = try_lock, u = unique, c = concurrency, r = rate }

lock.closed_until = function(limit, job)
  local holder = require("limit.holders").live(limit.name)
  return holder and holder.job ~= job.id and (holder.expires or math.huge) or nil
end

lock.take = function(limit, job) require("limit.holders").set(limit.name, { job = job.id }) end

lock.give_back = function(limit, job) return require("limit.holders").free(limit.name, job.id) end

-- Its job never waits for it, so a later attempt must not take it when it is claimed.
try_lock.closed_until, try_lock.take = lock.closed_until, lock.take

try_lock.give_back = function(limit, job)
  return lock.give_back(limit, jobs.rewrite(job, { limits = jobs.without_limit(job.headers.limits, limit.name) }))
end

-- It is held until the job ends, and not just its attempt. Its amount is its TTL.
unique.closed_until = lock.closed_until

unique.take = function(limit, job)
  require("limit.holders").set(limit.name, { job = job.id, expires = limit.amount and call.now + limit.amount })
  jobs.rewrite(job, { unique = limit.name, limits = jobs.without_limit(job.headers.limits, limit.name) })
end

unique.give_back = function() return false end

concurrency.closed_until = function(limit)
  local state = lines.state(limit.name)
  return state.held >= (state.capacity or limit.amount) and math.huge or nil
end

concurrency.take = function(limit, job)
  local state = lines.state(limit.name)
  state.held = state.held + 1
  lines.save(limit.name, state)
  if (state.capacity or limit.amount) ~= limit.amount then -- so that its worker sees which one was applied
    jobs.rewrite(job, { limits = jobs.with_limit(job.headers.limits, limit.name .. "*c" .. state.capacity) })
  end
end

concurrency.give_back = function(limit, job)
  if not job.is_claimed then return false end
  local state = lines.state(limit.name)
  state.held = math.max(0, state.held - 1)
  lines.save(limit.name, state)
  return true
end

rate.closed_until = function(limit)
  local limiting = redis.call("LINDEX", keys.admissions(limit.name), limit.amount - 1)
  return limiting and limiting + limit.per + 1 > call.now and limiting + limit.per + 1 or nil
end

-- A claim only books its admission. The slot makes it anew, so that it counts from the job's start.
rate.take = function(limit, job)
  local key = keys.admissions(limit.name)
  redis.call("LPUSH", key, call.now_text)
  redis.call("LTRIM", key, 0, limit.amount - 1)
  redis.call("PEXPIRE", key, limit.per + 1000)
  if not job.is_claimed then
    jobs.rewrite(job, { booked = jobs.with_limit(job.headers.booked, limit.name .. "*" .. call.now_text) })
  end
end

rate.give_back = function(limit, job)
  for name, time in string.gmatch(job.headers.booked or "", "([^* ]+)%*(%d+)") do
    if name == limit.name then
      jobs.rewrite(job, { booked = jobs.without_limit(job.headers.booked, name) })
      return redis.call("LREM", keys.admissions(name), 1, time) == 1
    end
  end
  return false
end

return kinds
