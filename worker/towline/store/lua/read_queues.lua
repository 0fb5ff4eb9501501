#!lua flags=no-writes
-- Request: queues (absent for all that hold anything). Answer: name -> counts and ages.
local keys = require("keys")
local call = require("call")
local queues = require("queues")
local places = require("places")

local function oldest_age(name)
  local head = redis.call("LINDEX", keys.ready(name), 0) or redis.call("ZRANGE", keys.next(name), 0, 0)[1]
    or redis.call("ZRANGE", keys.delayed(name), 0, 0)[1]
  return math.max(0, call.now - (tonumber(string.match(head or "", "^%d+")) or call.now))
end

local function status_of(name)
  local queue, due = queues.get(name), redis.call("ZCOUNT", keys.delayed(name), "-inf", call.now)
  local runnable = math.max(0, queues.ready(name)) + queue.members + due
  return {
    runnable = runnable,
    delayed = redis.call("ZCARD", keys.delayed(name)) - due,
    parked = queue.parked,
    running = queue.claimed,
    failed = redis.call("ZCARD", keys.failed(name)),
    oldest_age = runnable > 0 and oldest_age(name) or nil,
    next_due = places.next_due(name),
    idle_for = queue.worked_at and call.now - queue.worked_at,
    suspended = queue.suspended,
    paused = queue.paused,
    max_pending = queue.max_pending,
    unknown = (queues.unknown_jobs(name)),
  }
end

return call.read(function(request)
  local statuses = {}
  for _, name in ipairs(request.queues or redis.call("SMEMBERS", keys.queues)) do statuses[name] = status_of(name) end
  return cjson.encode(statuses)
end)
