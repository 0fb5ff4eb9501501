#!lua flags=allow-oom
-- Creates schedules, or brings their settings up to date. One whose clock has changed starts from now.
-- Request: schedules, each with id, owner, clock, exclusive, and for a new one run_now and since.
-- Answer: now, and schedules (by id).
local keys = require("keys")
local call = require("call")
local progress = require("progress")
local schedules = require("schedules")

local function open(wanted)
  local schedule = schedules.get(wanted.id)
  if not schedule then
    schedule = schedules.create(wanted.id)
    schedule.cursor, schedule.run_now = math.min(wanted.since or call.now, call.now), wanted.run_now
  elseif schedule.clock ~= wanted.clock then
    schedule.cursor = math.max(schedule.cursor, call.now)
  end
  if schedule.owner ~= wanted.owner then redis.call("HSET", keys.schedules, wanted.id, wanted.owner) end
  schedule.owner, schedule.clock, schedule.exclusive = wanted.owner, wanted.clock, wanted.exclusive
  schedules.move_line(schedule)
  return schedule
end

return call.write(function(request)
  local opened = {}
  for _, wanted in ipairs(request.schedules) do opened[wanted.id] = open(wanted) end
  progress.save()
  schedules.save()
  return cjson.encode({ now = call.now, schedules = opened })
end)
