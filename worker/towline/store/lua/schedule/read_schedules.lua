#!lua flags=no-writes
-- Each of the schedules that exists.
local script = require("core.script")
local schedules = require("schedule.schedules")

return script.read(function(request)
  local found = {}
  for _, id in ipairs(request.schedules) do found[id] = schedules.peek(id) end
  return { schedules = found }
end)
