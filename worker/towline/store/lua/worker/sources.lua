-- Where a worker finds jobs besides the ready list: its inbox, the delayed jobs, and those that hold a lock.
local call = require("core.call")
local errors = require("core.errors")
local jobs = require("core.jobs")
local lists = require("core.lists")
local delays = require("queue.delays")
local queues = require("queue.queues")
local requeue = require("queue.requeue")
local claims = require("worker.claims")
local fetched = require("worker.fetched")

local sources = {}

local function take_inbox(instance)
  lists.trim(keys.inbox(instance), (lists.walk(keys.inbox(instance), fetched.wanted, function(text)
    local queue = jobs.parse(text).queue
    if queues.is_stopped(queue) then return text end
    fetched.add(text, queue)
    fetched.store(queue)
  end)))
end

-- A cancelled group's are left for its own sweep, which frees their locks. Returns whether more may be there.
local function take_lock_holders(queue)
  local key, taken = keys.next(queue), {}
  for _, text in ipairs(redis.call("ZRANGE", key, 0, constants.PAGE - 1)) do
    local job = jobs.parse(text)
    if fetched.wanted() > 0 and not (job and requeue.is_cancelled(job)) then
      fetched.add(text, queue)
      taken[#taken + 1] = job or { entry = text, group = "", headers = {} }
    end
  end
  fetched.store(queue)
  for _, job in ipairs(taken) do requeue.undefer(job, key) end
  return #taken == constants.PAGE
end

-- These go before the ready list. Returns whether some are left for the next call.
function sources.take_first(queue, instance)
  if instance then errors.guard(function() take_inbox(instance) end) end
  errors.guard(function() delays.promote(queue) end)
  local _, has_more = errors.guard(function() return take_lock_holders(queue) end)
  return has_more
end

function sources.every_queue_oldest_first()
  local names, heads = redis.call("SMEMBERS", keys.queues), {}
  for _, name in ipairs(names) do
    delays.promote(name)
    heads[name] = string.sub(redis.call("LINDEX", keys.ready(name), 0) or "", 1, 40)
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
