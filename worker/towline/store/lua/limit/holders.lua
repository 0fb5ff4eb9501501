-- Who holds each lock: job, since, and perhaps expires or unconfirmed.
local call = require("core.call")

local holders = {}

function holders.get(name)
  local text = redis.call("HGET", keys.locks, name)
  return text and cjson.decode(text) or nil
end

-- The holder, unless its TTL has run out.
function holders.live(name)
  local holder = holders.get(name)
  return holder and (not holder.expires or holder.expires > call.now) and holder or nil
end

function holders.set(name, holder)
  holder.since = call.now
  redis.call("HSET", keys.locks, name, cjson.encode(holder))
end

return holders
