-- The lines in which jobs wait for a limit, one for each limit and queue. A waiter holds nothing and has
-- booked nothing. When the limit may have room, the line gets a ticket among its queue's turns.
local call = require("core.call")
local hashes = require("core.hashes")
local queues = require("queue.queues")

local lines = {}

-- A place is kept for an older waiter in another queue, but only for a part of the time, since that queue may
-- have no worker.
local KEPT_FOR, KEPT_EVERY = 1000, 10000

-- How many places are `held`, the `capacity` that a worker last gave, and the queues that have `lines`.
function lines.state(name) return hashes.get(keys.limits, name, true) or { held = 0 } end

function lines.save(name, state) hashes.put(keys.limits, name, (state.held > 0 or state.lines) and state or false) end

function lines.ticket_text(name) return "@" .. name end

function lines.count(name, queue, change)
  local state, length = lines.state(name), tonumber(redis.call("ZINCRBY", keys.lines(queue), change, name))
  queues.count(queue, "parked", change)
  state.lines = state.lines or {}
  state.lines[queue] = length > 0 and (change > 0 and state.lines[queue] or {}) or nil
  if length <= 0 then
    redis.call("ZREM", keys.lines(queue), name)
    redis.call("ZREM", keys.timers(queue), name)
    lines.close(name, queue)
    state.lines = next(state.lines) and state.lines
  end
  lines.save(name, state)
end

function lines.open(name, queue)
  local turns, score = require("queue.turns"), redis.call("ZRANGE", keys.line(queue, name), 0, 0, "WITHSCORES")[2]
  if score and turns.offer(queue, lines.ticket_text(name), turns.priority_of(score)) then
    queues.count(queue, "tickets", 1)
    queues.count(queue, "open_lines", 1)
    queues.wake(queue)
  end
end

function lines.close(name, queue)
  local removed = redis.call("ZREM", keys.turns(queue), lines.ticket_text(name))
  queues.count(queue, "tickets", -removed)
  queues.count(queue, "open_lines", -removed)
end

function lines.open_all(name)
  for queue in pairs(lines.state(name).lines or {}) do lines.open(name, queue) end
end

-- `time` is infinite if only the end of another job can open it.
function lines.open_at(name, queue, time)
  if time <= call.now then return lines.open(name, queue) end
  if time < math.huge and redis.call("ZADD", keys.timers(queue), "LT", "CH", time, name) == 1 then queues.wake(queue) end
end

function lines.open_due(queue)
  for _, name in ipairs(redis.call("ZRANGEBYSCORE", keys.timers(queue), "-inf", call.now_text, "LIMIT", 0, 100)) do
    lines.open(name, queue)
    redis.call("ZREM", keys.timers(queue), name)
  end
end

-- Until when a free place is kept from this job for another queue's sake, or nil.
function lines.kept_until(name, state, job)
  for queue, line in pairs(state.lines) do
    local head = queue ~= job.queue and not queues.is_stopped(queue) and redis.call("ZRANGE", keys.line(queue, name), 0, 0)[1]
    if head and head < job.entry then -- an entry starts with its time
      line.offered_at = line.offered_at or call.now
      lines.save(name, state)
      local kept = (call.now - line.offered_at) % KEPT_EVERY
      if kept < KEPT_FOR then return call.now + KEPT_FOR - kept end
    end
  end
end

return lines
