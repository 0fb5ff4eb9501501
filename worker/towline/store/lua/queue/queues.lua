-- A queue's settings and counters, and its list of ready jobs.
local call = require("core.call")
local documents = require("core.documents")
local lists = require("core.lists")

local queues = {}

local to_wake = {}

-- For reading only. It may also have the counters `failed`, `stalled` and `open_lines`.
function queues.get(name)
  return documents.get("queue", keys.queue(name)) or {
    claimed = 0,
    parked = 0, -- waiting in a line
    tickets = 0, -- items of the ready list and of the turns that are not jobs
    members = 0, -- in the lanes of running groups, but for stalled lanes
    reserved = 0, -- members that count against max_pending
  }
end

-- For a queue that is getting a job or a change. From then on it is listed, until it is empty and pruned.
function queues.open(name)
  local queue = queues.get(name)
  if not queue.revision then require("queue.listing").add(name, queue) end
  return queue
end

function queues.edit(name) return documents.put(keys.queue(name), queues.open(name)) end

function queues.count(name, counter, change)
  if change == 0 then return end
  local queue = queues.edit(name)
  queue[counter] = (queue[counter] or 0) + change
end

-- For a job that takes more memory than it did while it was ready. memory/brake.lua reads the counts.
function queues.note_growth(name, count)
  call.grown = call.grown or {}
  call.grown[name] = (call.grown[name] or 0) + (count or 1)
end

-- A Queue suspends it, and a person pauses it. Neither undoes the other. A purge stops it for a moment.
function queues.is_stopped(name)
  local queue = queues.get(name)
  return queue.suspended or queue.paused or queue.sifting
end

local function send_wake_ups()
  for name, wanted in pairs(to_wake) do
    if wanted and not queues.is_stopped(name) and redis.call("RPUSH", keys.wake(name), "1") > 1 then
      redis.call("LTRIM", keys.wake(name), "0", "0")
    end
  end
end

-- Wakes one idle worker at the end of the call, or with `false`, takes that back. A worker that leaves jobs
-- behind wakes the next.
function queues.wake(name, wanted)
  to_wake[name], call.send_wake_ups = wanted ~= false, send_wake_ups
end

function queues.push(name, items, in_front)
  queues.open(name)
  if lists.send(in_front and "LPUSH" or "RPUSH", keys.ready(name), items) == #items then queues.wake(name) end
end

-- How many more jobs the queue takes, and its limit. `own_limit` is the producer's.
function queues.room(name, own_limit)
  local queue = queues.get(name)
  local limit = math.min(own_limit or queue.max_pending or constants.DEFAULT_MAX_PENDING, queue.max_pending or math.huge)
  local held = redis.call("LLEN", keys.ready(name)) - queue.tickets + queue.parked + queue.reserved
  if redis.call("EXISTS", keys.delayed(name), keys.turns(name)) > 0 then
    held = held + redis.call("ZCARD", keys.delayed(name)) + redis.call("ZCARD", keys.turns(name))
  end
  if queue.sifting then held = held + redis.call("LLEN", keys.sifted(name)) end
  if queue.full and held <= limit / 2 then queues.edit(name).full = nil end
  return limit - held, limit
end

return queues
