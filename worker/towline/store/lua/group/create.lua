#!lua
-- Creates an empty group for a resource, unless it exists.
local script = require("core.script")
local groups = require("group.groups")

return script.write(function(request)
  if not groups.peek(request.group) then
    groups.create({
      id = request.group, kind = "batch", depth = 1, owner = request.owner, retry_generation = request.retry_generation,
    })
    redis.call("HSET", keys.owners, request.group, request.owner)
  end
  return {}
end)
