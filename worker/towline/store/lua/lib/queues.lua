-- A queue's settings and counters, and its list of ready jobs.
local keys = require("keys")
local call = require("call")
local lists = require("lists")
local Documents = require("documents")

local queues = {}

local DEFAULT_MAX_PENDING = 1000000
local UNKNOWN_SHOWN_FOR, MOST_UNKNOWN = 60000, 10

local documents = Documents.new(keys.queue)
local to_wake = {}

function queues.get(name)
  return documents:get(name) or documents:put(name, {
    claimed = 0,
    parked = 0,  -- waiting for a lock
    tickets = 0, -- items of the ready list that are not jobs
    members = 0, -- in the lanes of running groups
    charged = 0, -- members that count against max_pending
  })
end

function queues.count(name, counter, change)
  local queue = queues.get(name)
  queue[counter] = queue[counter] + change
end

-- A Queue suspends it, and a person pauses it. Neither undoes the other.
function queues.is_stopped(name)
  local queue = queues.get(name)
  return queue.suspended or queue.paused
end

function queues.wake(name)
  queues.get(name)
  to_wake[name] = true
end

function queues.push(name, items)
  lists.send("RPUSH", keys.ready(name), items)
  queues.wake(name)
end

function queues.push_front(name, item)
  redis.call("LPUSH", keys.ready(name), item)
  queues.wake(name)
end

-- How many jobs are ready, leaving out those in lanes.
function queues.ready(name)
  return redis.call("LLEN", keys.ready(name)) - queues.get(name).tickets + redis.call("ZCARD", keys.next(name))
end

-- How many more jobs the queue takes, and its limit. `own_limit` is the producer's.
function queues.room(name, own_limit)
  local queue = queues.get(name)
  local limit = math.min(own_limit or queue.max_pending or DEFAULT_MAX_PENDING, queue.max_pending or math.huge)
  local held = queues.ready(name) + redis.call("ZCARD", keys.delayed(name)) + queue.parked + queue.charged
  if held <= limit / 2 then queue.full = nil end
  return limit - held, limit
end

-- Returns a refusal if a queue lacks the room. `wanted` is a number of jobs for each queue.
function queues.refusal(wanted, own_limit)
  for name, count in pairs(wanted) do
    local room, limit = queues.room(name, own_limit)
    if count > room then
      local first = not queues.get(name).full
      queues.get(name).full = true
      return { queue = name, limit = limit, held = limit - room, wanted = count, first = first }
    end
  end
end

-- The job names that workers did not know lately, with when each was last seen.
function queues.unknown_jobs(name)
  local recent, count = {}, 0
  for job, seen in pairs(queues.get(name).unknown or {}) do
    if seen > call.now - UNKNOWN_SHOWN_FOR then recent[job], count = seen, count + 1 end
  end
  return recent, count
end

function queues.note_unknown(name, job)
  local recent, count = queues.unknown_jobs(name)
  if recent[job] or count < MOST_UNKNOWN then recent[job] = call.now end
  queues.get(name).unknown = recent
end

local function is_blank(name, queue)
  if queue.claimed + queue.parked + queue.tickets + queue.members + queue.charged ~= 0 then return false end
  if queue.unknown and not next((queues.unknown_jobs(name))) then queue.unknown = nil end
  return not (queue.max_pending or queues.is_stopped(name) or queue.unknown or queue.full)
end

-- Writes what this call changed. A queue that holds nothing leaves no key behind.
function queues.save()
  for name, queue in pairs(documents.open) do
    local holds_jobs = redis.call("EXISTS", keys.ready(name), keys.delayed(name), keys.next(name)) > 0
    if not holds_jobs and queue.parked + queue.charged == 0 then queue.full = nil end
    if not holds_jobs then
      redis.call("DEL", keys.wake(name))
    elseif to_wake[name] and not queues.is_stopped(name) and redis.call("EXISTS", keys.wake(name)) == 0 then
      redis.call("RPUSH", keys.wake(name), 1)
    end
    local blank = is_blank(name, queue)
    if blank then documents:delete(name) end
    local in_use = holds_jobs or not blank or redis.call("EXISTS", keys.failed(name)) > 0
    redis.call(in_use and "SADD" or "SREM", keys.queues, name)
  end
  documents:save()
end

return queues
