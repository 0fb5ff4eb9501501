#!lua flags=no-writes
-- Counts and ages of the named queues, or of all that are in use.
local call = require("core.call")
local script = require("core.script")
local delays = require("queue.delays")
local listing = require("queue.listing")
local queues = require("queue.queues")
local unknown = require("queue.unknown")

local function age_of(head) return math.max(0, call.now - (tonumber(string.match(head or "", "^%d+")) or call.now)) end

local function oldest_age(name)
  local ready, turn = redis.call("LINDEX", keys.ready(name), 0), redis.call("ZRANGE", keys.turns(name), 0, 0)[1]
  return math.max(age_of(ready), age_of(turn or not ready and redis.call("ZRANGE", keys.delayed(name), 0, 0)[1]))
end

local function status_of(name)
  local queue, due = queues.get(name), redis.call("ZCOUNT", keys.delayed(name), "-inf", call.now)
  local listed = redis.call("LLEN", keys.ready(name))
  if queue.sifting and not queue.sifting.lane then listed = listed + redis.call("LLEN", keys.sifted(name)) end
  local ready = math.max(0, listed + redis.call("ZCARD", keys.turns(name)) - queue.tickets)
  local unlimited = queue.has_limits and require("queue.runnable").among_ready(name, ready) or ready
  if queue.parked > 0 then unlimited = unlimited + require("queue.runnable").among_parked(name) end
  local runnable = unlimited + queue.members + due
  return {
    runnable = runnable,
    delayed = redis.call("ZCARD", keys.delayed(name)) - due,
    parked = ready + queue.parked + (queue.stalled or 0) - unlimited,
    running = queue.claimed,
    failed = (queue.failed or 0) + redis.call("ZCARD", keys.format1_failed(name)),
    oldest_age = runnable > 0 and oldest_age(name) or nil,
    next_due = delays.next_due(name),
    idle_for = queue.worked_at and call.now - queue.worked_at,
    suspended = queue.suspended,
    paused = queue.paused,
    max_pending = queue.max_pending,
    unknown = (unknown.names(name)),
    needs_newer_worker = unknown.needs_newer_worker(name),
  }
end

return script.read(function(request)
  local statuses = {}
  for _, name in ipairs(request.queues or redis.call("SMEMBERS", keys.queues)) do
    if request.queues or listing.is_in_use(name, queues.get(name)) then statuses[name] = status_of(name) end
  end
  return { queues = statuses }
end)
