#!lua flags=allow-oom
-- Gives a resource's group another owner.
local script = require("core.script")
local groups = require("group.groups")

return script.write(function(request)
  local group = groups.get(request.group)
  if group and group.owner then
    group.owner = request.owner
    redis.call("HSET", keys.owners, group.id, group.owner)
  end
  return {}
end)
