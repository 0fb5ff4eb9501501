-- Locks, limits of N and rate limits. A job's header `limits` lists those that it is known to need. It takes
-- all of them or none when it is claimed, so two jobs cannot each wait for what the other holds. Settling the
-- claim gives them back, also for a dead worker.
local call = require("core.call")
local jobs = require("core.jobs")
local kinds = require("limit.kinds")
local lines = require("limit.lines")

local limits = {}

local parsed = {}

-- Leaves out what it cannot read, for the worker to ask for.
function limits.parse(list)
  if not parsed[list] then
    parsed[list] = {}
    for name, letter, amount, per in string.gmatch(list, "([^* ]+)%*?(%a?)(%d*)/?(%d*)%S*") do
      local limit = { name = name, letter = letter, kind = kinds[letter], amount = tonumber(amount), per = tonumber(per) }
      local is_whole = letter ~= "c" and letter ~= "r" or limit.amount and (letter == "c" or limit.per)
      if limit.kind and is_whole then table.insert(parsed[list], limit) end
    end
  end
  return parsed[list]
end

-- Returns nil if the job may have it, or else when to look again. With `has_waited`, it is at its line's head.
function limits.closed_until(limit, job, has_waited)
  local time = limit.kind.closed_until(limit, job)
  if time then return time end
  local state = lines.state(limit.name)
  if not state.lines then return nil end
  return state.lines[job.queue] and not has_waited and call.now or lines.kept_until(limit.name, state, job)
end

-- The first limit that keeps the job from being claimed, and when to look again.
function limits.first_closed(job)
  for _, limit in ipairs(limits.parse(job.headers.limits or "")) do
    local time = limits.closed_until(limit, job, job.headers.parked)
    if time then return limit, time end
  end
end

function limits.take(limit, job)
  limit.kind.take(limit, job)
  for queue in pairs(lines.state(limit.name).lines or {}) do
    if queue ~= job.queue then lines.open(limit.name, queue) end -- it may have let this job go first
  end
end

function limits.give_back(limit, job)
  if limit.kind.give_back(limit, job) then lines.open_all(limit.name) end
end

function limits.free_unique(job, name)
  if require("limit.holders").free(name, job.id) then lines.open_all(name) end
  jobs.rewrite(job, { unique = false })
end

-- Gives back what the job's attempt holds, and with `final` its unique lock too.
function limits.release(job, final)
  for _, limit in ipairs(limits.parse(job.headers.limits or "")) do limits.give_back(limit, job) end
  if final and job.headers.unique then limits.free_unique(job, job.headers.unique) end
end

return limits
