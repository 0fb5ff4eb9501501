-- Who holds each lock: job, since, and perhaps expires. A lock needs no TTL: its holder's entry names it,
-- so whatever ends that job frees it.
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

-- Returns whether the job held it.
function holders.free(name, job_id)
  if (holders.get(name) or {}).job ~= job_id then return false end
  redis.call("HDEL", keys.locks, name)
  -- Format 1 had one line for all queues, which maintenance sorts into the present ones.
  if redis.call("EXISTS", keys.format1_waiters(name)) == 1 then require("core.tasks").schedule("lock_ceiling", name) end
  return true
end

return holders
