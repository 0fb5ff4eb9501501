-- Estimates how many of a queue's jobs could run now, as far as their limits go. A job with a limit joins its
-- line only when its turn comes, so until then a sample has to tell.
local call = require("core.call")
local jobs = require("core.jobs")
local limits = require("limit.limits")
local lines = require("limit.lines")
local queues = require("queue.queues")

local runnable = {}

local SAMPLED, LINES_READ = 100, 20

local function room_in(limit, job)
  if limit.kind.closed_until(limit, job) then return 0 end
  local state = lines.state(limit.name)
  return (limit.letter == "c" or limit.letter == "r") and (state.capacity or limit.amount) - state.held or 1
end

-- Of the `count` jobs of which `sample` is the start.
local function estimate(queue, sample, count)
  local seen, rooms, free, sampled, found = {}, {}, 0, 0, 0
  for _, text in ipairs(sample) do
    local job = jobs.parse(text)
    local limit = job and limits.parse(job.headers.limits or "")[1]
    if limit then
      local has_line = (lines.state(limit.name).lines or {})[queue] -- whose waiters get the room
      sampled = sampled + 1
      seen[limit.name], rooms[limit.name] = (seen[limit.name] or 0) + 1, has_line and 0 or room_in(limit, job)
    elseif job then
      free = free + 1
    end
  end
  if sampled == 0 then return count end
  local scale = count / (sampled + free)
  for name, times in pairs(seen) do
    -- A limit that came up once stands for many others that did not.
    found = found + (times == 1 and rooms[name] > 0 and scale or math.min(rooms[name], times * scale))
  end
  return math.min(count, math.ceil(found + free * scale))
end

function runnable.among_ready(queue, count)
  local in_turns = redis.call("ZCARD", keys.turns(queue))
  local from_turns = math.ceil(SAMPLED * math.min(1, in_turns / math.max(1, count)))
  local sample = from_turns > 0 and redis.call("ZRANGE", keys.turns(queue), 0, from_turns - 1) or {}
  for _, text in ipairs(from_turns < SAMPLED and redis.call("LRANGE", keys.ready(queue), 0, SAMPLED - from_turns - 1) or {}) do
    sample[#sample + 1] = text
  end
  return estimate(queue, sample, count)
end

function runnable.among_parked(queue)
  local document, found = queues.get(queue), 0
  local open = (document.open_lines or 0) + redis.call("ZCOUNT", keys.timers(queue), "-inf", call.now)
  local longest = open > 0 and redis.call("ZREVRANGE", keys.lines(queue), 0, LINES_READ - 1, "WITHSCORES") or {}
  for index = 1, #longest, 2 do
    local head = jobs.parse(redis.call("ZRANGE", keys.line(queue, longest[index]), 0, 0)[1] or "")
    for _, limit in ipairs(head and limits.parse(head.headers.limits or "") or {}) do
      if limit.name == longest[index] then found = found + math.min(room_in(limit, head), longest[index + 1]) end
    end
  end
  return math.min(document.parked, math.max(open, found))
end

return runnable
