-- Who holds each lock: job, since, and perhaps expires (its ceiling) or unconfirmed.
local keys = require("keys")
local call = require("call")

local holders = {}

function holders.get(name)
  local text = redis.call("HGET", keys.locks, name)
  return text and cjson.decode(text) or nil
end

-- The holder, unless it is past its ceiling.
function holders.live(name)
  local holder = holders.get(name)
  return holder and (not holder.expires or holder.expires > call.now) and holder or nil
end

function holders.set(name, holder)
  holder.since = call.now
  redis.call("HSET", keys.locks, name, cjson.encode(holder))
end

return holders
