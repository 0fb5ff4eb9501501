-- The order in which priorities and fairness keys are served, in a queue or in one of its lines.
--
-- It is a sorted set. Each priority has a range of scores of its own, and within that a score is a virtual
-- time, as in fair queueing: a key's items are a round apart, and a new key joins just behind the head.
local hashes = require("core.hashes")
local queues = require("queue.queues")

local turns = {}

local PRIORITY_RANGE = 2 ^ 44

turns.ROUND = 2

-- Lua takes as long to write a number as Redis does to run a command.
local PRIORITY_TEXT = setmetatable({}, {
  __index = function(texts, priority) return rawset(texts, priority, tostring(priority))[priority] end,
})

local heads = {}

function turns.key(queue, line) return line and keys.line(queue, line) or keys.turns(queue) end

function turns.priority_of(score) return 0 - math.floor(score / PRIORITY_RANGE) end

local function head_time(queue, line, priority)
  local key, floor = turns.key(queue, line), -priority * PRIORITY_RANGE
  local cached = PRIORITY_TEXT[priority] .. key
  if not heads[cached] then
    local score = redis.call("ZRANGEBYSCORE", key, floor, floor + PRIORITY_RANGE - 1, "WITHSCORES", "LIMIT", 0, 1)[2]
    heads[cached] = score and score - floor or not line and priority == 0 and queues.get(queue).ready_turn or 0
  end
  return heads[cached]
end

-- The time of a key's last item and how many it has, as a list of two, and the field that holds those.
local function tally_of(queue, line, priority, fair_key)
  local field = (line or "") .. "\t" .. PRIORITY_TEXT[priority] .. "\t" .. fair_key
  return hashes.get(keys.turn_counts(queue), field, true) or { 0, 0 }, field
end

local function save(queue, field, tally) hashes.put(keys.turn_counts(queue), field, tally[2] > 0 and tally) end

-- Puts an item behind those of its key, or at the head of its priority. Returns whether it is new.
function turns.add(queue, line, item, priority, fair_key, in_front)
  local tally, field = tally_of(queue, line, priority, fair_key)
  local time = head_time(queue, line, priority)
  if not in_front then time = math.max(time + 1, tally[2] > 0 and tally[1] + turns.ROUND or 0) end
  if redis.call("ZADD", turns.key(queue, line), "NX", time - priority * PRIORITY_RANGE, item) == 0 then return false end
  tally[1], tally[2] = math.max(time, tally[1]), tally[2] + 1
  save(queue, field, tally)
  return true
end

-- For an item that the caller takes out of the set.
function turns.forget(queue, line, priority, fair_key)
  local tally, field = tally_of(queue, line, priority, fair_key)
  tally[2] = tally[2] - 1
  save(queue, field, tally)
end

-- Returns whether it was there.
function turns.remove(queue, line, item, priority, fair_key)
  local score = redis.call("ZSCORE", turns.key(queue, line), item)
  if not score then return false end
  redis.call("ZREM", turns.key(queue, line), item)
  local tally = tally_of(queue, line, priority, fair_key)
  -- Or after a purge, the key's next job would wait for the turns of all that have gone.
  if tally[1] == score + priority * PRIORITY_RANGE then tally[1] = math.max(0, tally[1] - turns.ROUND) end
  turns.forget(queue, line, priority, fair_key)
  return true
end

-- For a group's ticket, which stays and has been good for `rounds` jobs.
function turns.postpone(queue, ticket, score, fair_key, rounds)
  local priority = turns.priority_of(score)
  local tally, field = tally_of(queue, nil, priority, fair_key)
  tally[1] = math.max(tally[1], score + priority * PRIORITY_RANGE) + rounds * turns.ROUND
  redis.call("ZADD", keys.turns(queue), tally[1] - priority * PRIORITY_RANGE, ticket)
  save(queue, field, tally)
end

-- For a line's ticket, which is a key of its own. Returns whether it is new.
function turns.offer(queue, ticket, priority)
  local score = head_time(queue, nil, priority) + 1 - priority * PRIORITY_RANGE
  return redis.call("ZADD", keys.turns(queue), "LT", score, ticket) == 1
end

return turns
