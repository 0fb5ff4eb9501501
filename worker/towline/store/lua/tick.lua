#!lua
-- Moves schedules on, and enqueues their runs. A Lease cannot fence, so a tick counts only if the schedule
-- stands where its sender believes, and its time has come.
-- Request: ticks, each with schedule, clock, and after and at (the cursor before and after it) or else
--   after_run_now and run_now; skips; late; run (group, charges, rows and items, and perhaps everywhere).
--   Blob: the runs' lines.
-- Answer: now, and refused (a set of schedules).
local keys = require("keys")
local call = require("call")
local jobs = require("jobs")
local queues = require("queues")
local groups = require("groups")
local lanes = require("lanes")
local progress = require("progress")
local rows = require("rows")
local schedules = require("schedules")

local LONGEST_LINE = 1000

local function is_current(schedule, tick)
  if not schedule or schedule.clock ~= tick.clock then return false end
  if tick.run_now then return schedule.run_now == tick.after_run_now end
  return schedule.cursor == tick.after and tick.at <= call.now
end

local function write(schedule, run, lines)
  local group = groups.create({ id = run.group, schedule = schedule.id })
  for queue, count in pairs(run.charges) do lanes.charge(group, queue, count) end
  rows.write(run.rows, lines)
  return group
end

-- Each of these two returns the reason if it enqueues nothing.
local function run_once(schedule, tick, lines)
  local overlaps = schedule.exclusive and schedule.active[""]
  -- While missed ticks are made up for, a new one is not lost to them.
  local waits = tick.late or overlaps and (tick.run_now or schedule.late > 0)
  if overlaps and not waits then return "Overlap" end
  if waits and schedule.lined >= LONGEST_LINE then return "Missed" end
  if queues.refusal(tick.run.charges) then return "QueueFull" end

  local group = write(schedule, tick.run, lines)
  if not waits then return schedules.start(schedule, group) end
  group.late, schedule.late = tick.late, schedule.late + (tick.late and 1 or 0)
  schedule.lined = redis.call("RPUSH", keys.line(schedule.id), group.id)
  schedules.move_line(schedule)
end

local function serves(info, queue)
  for _, served in ipairs(info.queues) do
    if served == queue then return info.taking_jobs end
  end
end

local function run_everywhere(schedule, tick, lines)
  local inboxes, reason = require("inboxes"), "NoWorkers"
  for home, info in pairs(inboxes.homes()) do
    local job = jobs.parse(call.now .. lines[1])
    if serves(info, job.queue) and schedule.exclusive and schedule.active[home] then
      reason = reason and "Overlap"
    elseif serves(info, job.queue) then
      job.id, job.group, reason = job.id .. "." .. home, job.group .. "." .. home, nil
      local group = groups.create({ id = job.group, kind = "run", depth = 1, schedule = schedule.id, home = home })
      group.total, group.out = 1, 1
      schedules.start(schedule, group)
      group.backlog = 0
      inboxes.push(jobs.rewrite(job, { only = home }))
    end
  end
  return reason
end

local function take(schedule, tick, lines)
  if tick.run_now then schedule.run_now = tick.run_now else schedule.cursor = tick.at end
  for reason, count in pairs(tick.skips) do schedules.skip(schedule, reason, count) end
  if not tick.run then return end
  local reason = (tick.run.everywhere and run_everywhere or run_once)(schedule, tick, lines)
  if reason then schedules.skip(schedule, reason, 1) else schedule.last_tick = tick.at end
end

return call.once(function(request)
  local lines, used, refused = call.split("\n"), 0, {}
  for _, tick in ipairs(request.ticks) do
    local schedule, items = schedules.get(tick.schedule), tick.run and tick.run.items or 0
    if is_current(schedule, tick) then
      take(schedule, tick, { unpack(lines, used + 1, used + items) })
    else
      refused[tick.schedule] = true
    end
    used = used + items
  end
  progress.save()
  schedules.save()
  return { now = call.now, refused = refused }
end)
