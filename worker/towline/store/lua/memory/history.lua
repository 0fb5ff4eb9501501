-- Indexes what is only history, so that the oldest can go first. There is a list for each kind and lifetime,
-- named "kind milliseconds", perhaps with more after that. An item is a time, a size and a subject.
local call = require("core.call")
local usage = require("memory.usage")

local history = {}

function history.lifetime(list) return tonumber(string.match(list, " (%d+)")) end

-- Takes out the oldest item, and returns its subject. The caller deletes what that names.
function history.take(list)
  local bytes, subject = string.match(redis.call("LPOP", keys.history(list)) or "", "^%d+ (%d+) (.*)$")
  local next_time = string.match(redis.call("LINDEX", keys.history(list), 0) or "", "^%d+")
  if next_time then redis.call("ZADD", keys.histories, next_time, list) else redis.call("ZREM", keys.histories, list) end
  usage.add("history", -(bytes or 0))
  return subject
end

-- If the list then has over `most` items, returns what `take` does.
function history.add(list, subject, bytes, most)
  local length = redis.call("RPUSH", keys.history(list), call.now_text .. " " .. bytes .. " " .. subject)
  usage.add("history", bytes)
  if length == 1 then
    redis.call("ZADD", keys.histories, call.now_text, list)
    require("core.tasks").schedule("expire", list, call.now + history.lifetime(list))
  end
  if length > most then return history.take(list) end
end

return history
