#!lua flags=no-writes
-- Request: schedules (ids). Answer: id -> the schedule, for those that exist.
local call = require("call")
local schedules = require("schedules")

return call.read(function(request)
  local found = {}
  for _, id in ipairs(request.schedules) do found[id] = schedules.get(id) end
  return cjson.encode(found)
end)
