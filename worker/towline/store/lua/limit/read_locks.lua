#!lua flags=no-writes
-- How many locks are held, and for some of them their holder and how many jobs wait.
local call = require("core.call")
local script = require("core.script")
local lines = require("limit.lines")

local function waiters(name)
  local count = redis.call("ZCARD", keys.format1_waiters(name))
  for queue in pairs(lines.state(name).lines or {}) do count = count + redis.call("ZCARD", keys.line(queue, name)) end
  return count
end

return script.read(function(request)
  local some, found = redis.call("HRANDFIELD", keys.locks, request.most, "WITHVALUES"), {}
  for index = 1, #some, 2 do
    local name, holder = some[index], cjson.decode(some[index + 1])
    found[name] = { job = holder.job, held_for = call.now - holder.since, waiters = waiters(name) }
  end
  return { count = redis.call("HLEN", keys.locks), locks = found }
end)
