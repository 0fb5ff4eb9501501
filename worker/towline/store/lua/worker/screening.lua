-- Looks closer at an entry that is about to be claimed and is not plain.
local call = require("core.call")
local jobs = require("core.jobs")

local screening = {}

local SCREENED = { '"limits"', '"parked"', '"cancelled"', '"at"', '"delay"', '"payload"', '"crashes"', '"schedule"' }
local DECODING_COST = 2

local garbled = 0

local function as_job(item, queue, in_group)
  local job = type(item) == "table" and item or jobs.parse(item)
  if job and job.queue == queue and job.group == (in_group or job.group) and not (in_group and job.headers.role) then
    return job.upgraded and jobs.rewrite(job, {}) or job
  end
  garbled = garbled + 1
  job = jobs.wrap_garbled(job and job.entry or item, queue, call.now_text, garbled)
  job.group = in_group or "" -- so that it counts as that group's failure
  return jobs.rewrite(job, {})
end

-- Returns the entry to claim, its id, its group, and whether it is not due yet. Returns nil if a limit has
-- parked it.
function screening.screen(fetched, item, queue, in_group)
  local job = as_job(item, queue, in_group)
  if job.headers.cancelled then jobs.rewrite(job, { limits = false }) end -- it is claimed only to be settled
  if job.headers.limits and not require("limit.waiting").admit(job) then
    fetched.budget = fetched.budget - math.max(constants.GROUP_COST, #job.entry / constants.BYTES_PER_UNIT)
    return nil
  end
  local headers = job.headers
  fetched.from_lines = fetched.from_lines or headers.parked ~= nil
  -- A member or a callback starts its delay only when its turn comes.
  local is_early = headers.cancelled or jobs.first_due(job, call.now)
  if is_early then
    fetched.early = fetched.early or {}
    table.insert(fetched.early, job.id)
    fetched.budget = fetched.budget - constants.GROUP_COST
  end
  local is_first = headers.schedule and not (is_early or headers.tries or headers.begun or headers.resumed)
  if is_first then jobs.rewrite(job, { claimed_at = call.now }) end
  fetched.budget = fetched.budget - DECODING_COST - (headers.payload or 0) / constants.BYTES_PER_UNIT
  -- A job that must run alone comes last, so that no worker ever holds two.
  if (headers.crashes or 0) >= constants.SOLO_CRASHES then fetched.budget = 0 end
  return job.entry, job.id, job.group, is_early
end

-- Whether well-formed headers, as text, have nothing that `screen` acts on.
function screening.ignores(headers)
  for _, name in ipairs(SCREENED) do
    if string.find(headers, name, 1, true) then return false end
  end
  return true
end

return screening
