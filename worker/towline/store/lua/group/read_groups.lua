#!lua flags=no-writes
-- Each of the groups that exists, with its first failures.
local script = require("core.script")
local groups = require("group.groups")

return script.read(function(request)
  local found = {}
  for _, id in ipairs(request.groups) do
    local group = groups.peek(id)
    if group and group.state ~= "purging" then
      group.failures = group.reported > 0 and redis.call("LRANGE", keys.reported(id), 0, -1) or nil
      found[id] = group
    end
  end
  return { groups = found }
end)
