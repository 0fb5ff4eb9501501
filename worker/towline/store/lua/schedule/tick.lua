#!lua
-- Moves schedules on, and enqueues their runs. A Lease cannot fence, so a tick counts only if the schedule
-- stands where its sender believes, and its time has come. The blob holds the runs' lines.
local call = require("core.call")
local errors = require("core.errors")
local jobs = require("core.jobs")
local script = require("core.script")
local chunks = require("group.chunks")
local groups = require("group.groups")
local lanes = require("group.lanes")
local progress = require("group.progress")
local refusals = require("queue.refusals")
local schedules = require("schedule.schedules")

local MOST_QUEUED = 1000

local function is_current(schedule, tick)
  if not schedule or schedule.clock ~= tick.clock then return false end
  if tick.run_now then return schedule.run_now == tick.after_run_now end
  return schedule.cursor == tick.after and tick.at <= call.now
end

local function write(schedule, run, lines)
  local group = groups.create({ id = run.group, schedule = schedule.id })
  for queue, count in pairs(run.listed) do lanes.reserve(group, queue, count) end
  chunks.write(group, run.chunks, lines)
  return group
end

-- Returns the reason if it enqueues nothing.
local function run_once(schedule, tick, lines)
  local overlaps = schedule.exclusive and schedule.active[""]
  -- While missed ticks are made up for, a new one is not lost to them.
  local waits = tick.late or overlaps and (tick.run_now or schedule.late > 0)
  if overlaps and not waits then return "Overlap" end
  if waits and schedule.queued >= MOST_QUEUED then return "Missed" end
  if refusals.any(tick.run.listed) then return "QueueFull" end

  local group = write(schedule, tick.run, lines)
  if not waits then return schedules.start(schedule, group) end
  group.late, schedule.late = tick.late, schedule.late + (tick.late and 1 or 0)
  schedule.queued = redis.call("RPUSH", keys.queued_runs(schedule.id), group.id)
  schedules.start_queued(schedule)
end

-- Returns the reason if it enqueues nothing.
local function run_everywhere(schedule, _tick, lines)
  local inboxes, reason = require("worker.inboxes"), "NoWorkers"
  for instance, served in pairs(inboxes.instances()) do
    local job = jobs.parse(call.now_text .. lines[1])
    if served[job.queue] and schedule.exclusive and schedule.active[instance] then
      reason = reason and "Overlap"
    elseif served[job.queue] then
      job.id, job.group, reason = job.id .. "." .. instance, job.group .. "." .. instance, nil
      local group = groups.create({ id = job.group, kind = "single", depth = 1, schedule = schedule.id, instance = instance })
      group.total, group.out = 1, 1
      schedules.start(schedule, group)
      group.backlog = 0
      inboxes.push(jobs.rewrite(job, { instance = instance }))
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

return script.once(function(request)
  local no_memory = not call.has_room and require("memory.pressure").refusal()
  if no_memory then return no_memory end
  local lines, used, refused = call.split("\n"), 0, {}
  for _, tick in ipairs(request.ticks) do
    local items = tick.run and tick.run.items or 0
    if is_current(schedules.peek(tick.schedule), tick) then
      errors.guard(function() take(schedules.get(tick.schedule), tick, { unpack(lines, used + 1, used + items) }) end)
    else
      refused[tick.schedule] = true
    end
    used = used + items
  end
  progress.advance()
  return { now = call.now, refused = refused  }
end)
