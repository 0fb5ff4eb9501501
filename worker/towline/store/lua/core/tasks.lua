-- Maintenance tasks: work that is due later, or that was too much for one call. maintain.lua does them.
local call = require("core.call")

local tasks = {}

-- Sets the task's due time, or moves it.
function tasks.schedule(kind, subject, due)
  redis.call("ZADD", keys.tasks, due or call.now_text, kind .. " " .. subject)
end

-- Makes sure that the task is due no later than `due`.
function tasks.schedule_by(kind, subject, due) redis.call("ZADD", keys.tasks, "LT", due, kind .. " " .. subject) end

function tasks.drop(kind, subject) redis.call("ZREM", keys.tasks, kind .. " " .. subject) end

-- The task that is most overdue, if one is due: its kind, a space and its subject.
function tasks.next_due() return redis.call("ZRANGEBYSCORE", keys.tasks, "-inf", call.now_text, "LIMIT", "0", "1")[1] end

return tasks
