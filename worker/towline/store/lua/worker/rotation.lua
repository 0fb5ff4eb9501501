-- Claims from a queue's turns, in their order. The ready list takes its turns among those of priority 0, as
-- one more key, and its queue's `ready_turn` says when.
local jobs = require("core.jobs")
local lists = require("core.lists")
local queues = require("queue.queues")
local turns = require("queue.turns")
local fetched = require("worker.fetched")
local ready = require("worker.ready")

local rotation = {}

local SMALL_ENTRY, LONG_PAGE = 1000, 100

-- Gives the ready list what it is owed before the item with this score. Returns whether that has emptied it.
local function serve_ready(queue, score)
  local priority, due = turns.priority_of(score), queues.get(queue).ready_turn or score
  if priority ~= 0 then return priority < 0 and ready.take(queue) end
  if due > score then return false end
  due = math.max(due, score - turns.ROUND * (fetched.share - 1))
  local before = #fetched.ids
  local is_empty = ready.take(queue, before + 1 + math.floor((score - due) / turns.ROUND))
  local next_turn = not is_empty and due + turns.ROUND * (#fetched.ids - before) or nil
  if next_turn ~= queues.get(queue).ready_turn then queues.edit(queue).ready_turn = next_turn end
  return is_empty
end

-- Returns whether the caller is to remove it from the set.
local function take_job(job, queue)
  if not jobs.is_member(job) then
    local headers = job.headers
    fetched.add(job.entry, queue, nil, false, job)
    turns.forget(queue, nil, headers.priority or 0, headers.fair_key or "")
    return true
  end
  require("worker.deferred").take(job, keys.turns(queue), queue)
end

-- Returns whether the turns are now empty.
function rotation.take(queue)
  local key, ready_is_empty, size = keys.turns(queue), false, constants.PAGE
  while fetched.wanted() > 0 do
    local page, used = redis.call("ZRANGE", key, 0, math.min(fetched.wanted(), size) - 1, "WITHSCORES"), {}
    if #page == 0 then return true end
    for index = 1, #page, 2 do
      local item, score = page[index], tonumber(page[index + 1])
      ready_is_empty = ready_is_empty or serve_ready(queue, score)
      if fetched.wanted() == 0 then break end
      local job = jobs.parse(item)
      if job then
        used[#used + 1] = take_job(job, queue) and item or nil
      else -- a ticket stays, and may come up again before the rest of this page
        local module = string.sub(item, 1, 1) == "@" and require("worker.deferred") or require("worker.tickets")
        module.take_turn(item, score, queue)
        break
      end
    end
    size = 2 * #used == #page and #page[1] < SMALL_ENTRY and LONG_PAGE or constants.PAGE
    fetched.store(queue)
    lists.send("ZREM", key, used)
  end
  return false
end

return rotation
