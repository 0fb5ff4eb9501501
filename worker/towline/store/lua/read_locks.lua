#!lua flags=no-writes
-- Request: most. Answer: count, and for some of the locks their holder and how many jobs wait.
local keys = require("keys")
local call = require("call")

return call.read(function(request)
  local some, found = redis.call("HRANDFIELD", keys.locks, request.most, "WITHVALUES"), {}
  for index = 1, #some, 2 do
    local name, holder = some[index], cjson.decode(some[index + 1])
    local waiters = redis.call("ZCARD", keys.waiters(name))
    found[name] = { job = holder.job, held_for = call.now - holder.since, waiters = waiters }
  end
  return cjson.encode({ count = redis.call("HLEN", keys.locks), locks = found })
end)
