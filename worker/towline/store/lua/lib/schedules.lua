-- A schedule's place in time, and its runs. Each run is a group, which reports here when it has finished.
local keys = require("keys")
local call = require("call")
local Documents = require("documents")
local groups = require("groups")

local schedules = {}

local documents = Documents.new(keys.schedule)

function schedules.get(id) return documents:get(id) end

function schedules.create(id)
  return documents:put(id, {
    id = id,
    active = {}, -- runs that have started and not finished, for each worker's home, or else under ""
    lined = 0,   -- runs that wait for their turn
    late = 0,    -- runs of missed ticks that have not finished
    skips = {},  -- by reason
  })
end

function schedules.save() documents:save() end

function schedules.skip(schedule, reason, count) schedule.skips[reason] = (schedule.skips[reason] or 0) + count end

local function count_active(schedule, group, change)
  local home = group.home or ""
  local count = (schedule.active[home] or 0) + change
  schedule.active[home] = count > 0 and count or nil
end

function schedules.start(schedule, group)
  count_active(schedule, group, 1)
  require("progress").start(group)
end

-- Starts the first run in line, if it is its turn.
function schedules.move_line(schedule)
  if schedule.lined == 0 or schedule.turn or schedule.exclusive and schedule.active[""] then return end
  schedule.turn, schedule.lined = redis.call("LPOP", keys.line(schedule.id)), schedule.lined - 1
  schedules.start(schedule, groups.get(schedule.turn))
end

local function record(schedule, group)
  local outcome = groups.is_clean(group) and "Succeeded" or group.reported > 0 and "Failed" or "Cancelled"
  schedule.outcome, schedule.run = outcome, group.id
  schedule.failure = redis.call("LINDEX", keys.reported(group.id), 0) or nil
  if outcome == "Succeeded" then schedule.succeeded_at = call.now end
end

function schedules.run_finished(group)
  local schedule = schedules.get(group.schedule)
  group.schedule = nil -- a retry by hand is not the schedule's
  if not schedule then return end
  count_active(schedule, group, -1)
  if group.home and group.skipped > 0 then schedules.skip(schedule, "NoWorkers", 1) else record(schedule, group) end
  if group.late then schedule.late = schedule.late - 1 end
  if schedule.turn == group.id then schedule.turn = nil end
  schedules.move_line(schedule)
  schedules.save()
end

return schedules
