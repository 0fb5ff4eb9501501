-- Work that is due later, or that was too much for one call. tidy.lua does it.
local keys = require("keys")
local call = require("call")

local chores = {}

-- Sets the chore's due time, or moves it.
function chores.schedule(kind, subject, due)
  redis.call("ZADD", keys.chores, due or call.now, kind .. " " .. subject)
end

-- Makes sure that the chore is due no later than `due`.
function chores.schedule_by(kind, subject, due)
  redis.call("ZADD", keys.chores, "LT", due, kind .. " " .. subject)
end

function chores.drop(kind, subject) redis.call("ZREM", keys.chores, kind .. " " .. subject) end

-- The kind and subject of the chore that is most overdue, if one is due.
function chores.next_due()
  local chore = redis.call("ZRANGEBYSCORE", keys.chores, "-inf", call.now, "LIMIT", 0, 1)[1]
  if chore then return string.match(chore, "^(%S+) (.*)$") end
end

return chores
