-- Claims from a queue that holds more than a ready list: an inbox, delayed jobs, turns and lines.
local call = require("core.call")
local errors = require("core.errors")
local jobs = require("core.jobs")
local lists = require("core.lists")
local queues = require("queue.queues")
local claims = require("worker.claims")
local fetched = require("worker.fetched")
local ready = require("worker.ready")

local sources = {}

local function take_inbox(instance)
  lists.trim(keys.inbox(instance), (lists.walk(keys.inbox(instance), fetched.wanted, function(text)
    local queue = jobs.parse(text).queue
    if queues.is_stopped(queue) then return text end
    fetched.add(text, queue)
    fetched.store(queue)
  end)))
end

-- Returns whether nothing is left that could be claimed.
function sources.take(queue, instance)
  if instance then errors.guard(function() take_inbox(instance) end) end
  errors.guard(function() require("queue.delays").promote(queue) end)
  if queues.get(queue).parked > 0 then errors.guard(function() require("limit.lines").open_due(queue) end) end
  local is_empty
  repeat
    fetched.has_turns = false
    local ok, turns_are_empty = true, true
    if redis.call("EXISTS", keys.turns(queue)) == 1 then
      ok, turns_are_empty = errors.guard(function() return require("worker.rotation").take(queue) end)
    end
    is_empty = (turns_are_empty or not ok) and ready.take(queue)
  until not (ok and fetched.has_turns and fetched.wanted() > 0)
  return is_empty and not fetched.has_turns
end

function sources.every_queue_oldest_first()
  local names, heads = redis.call("SMEMBERS", keys.queues), {}
  for _, name in ipairs(names) do
    require("queue.delays").promote(name)
    local head = redis.call("LINDEX", keys.ready(name), 0) or redis.call("ZRANGE", keys.turns(name), 0, 0)[1]
    heads[name] = string.sub(head or "", 1, 40)
  end
  table.sort(names, function(a, b) return heads[a] < heads[b] end)
  return names
end

function sources.delay_early()
  claims.settle(call.request.worker, fetched.early, function(_, job)
    return { kind = "delayed", due = jobs.first_due(job, call.now) }
  end)
end

return sources
