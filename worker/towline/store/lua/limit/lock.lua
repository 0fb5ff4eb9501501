#!lua flags=allow-oom
-- Takes a lock for a job that is in a slot, or frees its unique lock early.
local call = require("core.call")
local jobs = require("core.jobs")
local script = require("core.script")
local holders = require("limit.holders")

local function other_locks(job, name)
  local others = {}
  for held in string.gmatch(job.headers.locks or "", "%S+") do
    if held ~= name then others[#others + 1] = held end
  end
  return others
end

-- Two lines of jobs that each need the same two locks would hand them crosswise for ever. So a job that
-- has one lock in use may take another from a waiter that has not started to use it.
local function may_take(job, name)
  local holder = holders.live(name)
  if not holder or holder.job == job.id then return true end
  for _, other in ipairs(holder.unconfirmed and other_locks(job, name) or {}) do
    local mine = holders.get(other)
    if mine and mine.job == job.id and not mine.unconfirmed then return true end
  end
  return false
end

local function take(job, request)
  local holder = { job = job.id, expires = request.ttl and call.now + request.ttl }
  local held = other_locks(job, request.name)
  if not request.unique then held[#held + 1] = request.name end
  jobs.rewrite(job, { locks = #held > 0 and table.concat(held, " "), unique = request.unique and request.name or nil })
  holders.set(request.name, holder)
  if holder.expires then require("limit.locks").watch_ttl(request.name, holder) end
end

return script.once(function(request)
  local text = redis.call("HGET", keys.claims(request.worker), request.job)
  if not text then return { taken = false } end
  local job = jobs.parse(text)
  if request.free then
    require("limit.locks").free(request.name, job)
    jobs.rewrite(job, { unique = false })
  elseif may_take(job, request.name) then
    take(job, request)
  else
    return { taken = false }
  end
  redis.call("HSET", keys.claims(request.worker), job.id, job.entry)
  return { taken = true }
end)
