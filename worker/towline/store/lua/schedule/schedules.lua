-- A schedule's place in time, and its runs. Each run is a group, which reports here when it has finished.
local call = require("core.call")
local documents = require("core.documents")
local groups = require("group.groups")
local members = require("group.members")

local schedules = {}

-- For reading only.
function schedules.peek(id) return documents.get("schedule", keys.schedule(id)) end

function schedules.get(id) return documents.put(keys.schedule(id), schedules.peek(id)) end

function schedules.create(id)
  return documents.put(keys.schedule(id), {
    id = id,
    active = {}, -- runs that have started and not finished, for each worker instance, or else under ""
    queued = 0, -- runs that wait for their turn
    late = 0, -- runs of missed ticks that have not finished
    skips = {}, -- by reason
  })
end

function schedules.skip(schedule, reason, count) schedule.skips[reason] = (schedule.skips[reason] or 0) + count end

local function count_active(schedule, group, change)
  local instance = group.instance or ""
  local count = (schedule.active[instance] or 0) + change
  schedule.active[instance] = count > 0 and count or nil
end

function schedules.start(schedule, group)
  count_active(schedule, group, 1)
  members.start(group)
end

-- Starts the first queued run, if it is its turn.
function schedules.start_queued(schedule)
  if schedule.queued == 0 or schedule.current or schedule.exclusive and schedule.active[""] then return end
  schedule.current, schedule.queued = redis.call("LPOP", keys.queued_runs(schedule.id)), schedule.queued - 1
  schedules.start(schedule, groups.get(schedule.current))
end

local function record(schedule, group)
  local outcome = groups.is_clean(group) and "Succeeded" or group.reported > 0 and "Failed" or "Cancelled"
  schedule.outcome, schedule.last_run = outcome, group.id
  schedule.failure = redis.call("LINDEX", keys.reported(group.id), 0) or nil
  if outcome == "Succeeded" then schedule.succeeded_at = call.now end
end

function schedules.run_finished(group)
  local schedule = schedules.get(group.schedule)
  group.schedule = nil -- a retry by hand is not the schedule's
  if not schedule then return end
  count_active(schedule, group, -1)
  if group.instance and group.skipped > 0 then schedules.skip(schedule, "NoWorkers", 1) else record(schedule, group) end
  if group.late then schedule.late = schedule.late - 1 end
  if schedule.current == group.id then schedule.current = nil end
  schedules.start_queued(schedule)
end

return schedules
