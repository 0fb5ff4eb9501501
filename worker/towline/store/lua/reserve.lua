#!lua
-- Creates an empty group for a resource, unless it exists.
-- Request: group, owner, retry_generation.
local keys = require("keys")
local call = require("call")
local groups = require("groups")

return call.write(function(request)
  if not groups.get(request.group) then
    groups.create({
      id = request.group, kind = "batch", depth = 1, owner = request.owner, retry_generation = request.retry_generation,
    })
    redis.call("HSET", keys.owners, request.group, request.owner)
    groups.save()
  end
  return "{}"
end)
