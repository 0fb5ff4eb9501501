#!lua flags=no-writes
-- Request: groups. Answer: id -> the group and its first failures, for those that exist.
local keys = require("keys")
local call = require("call")
local groups = require("groups")

return call.read(function(request)
  local found = {}
  for _, id in ipairs(request.groups) do
    local group = groups.get(id)
    if group and group.state ~= "purging" then
      group.failures = group.reported > 0 and redis.call("LRANGE", keys.reported(id), 0, -1) or nil
      found[id] = group
    end
  end
  return cjson.encode(found)
end)
