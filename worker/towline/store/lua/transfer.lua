#!lua flags=allow-oom
-- Gives a reserved group another owner.
-- Request: group, owner.
local keys = require("keys")
local call = require("call")
local groups = require("groups")

return call.write(function(request)
  local group = groups.get(request.group)
  if group and group.owner then
    group.owner = request.owner
    redis.call("HSET", keys.owners, group.id, group.owner)
    groups.save()
  end
  return "{}"
end)
