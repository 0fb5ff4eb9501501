-- The set of queues that are in use. A queue stays in it for a while after it empties, so that jobs which
-- arrive one at a time do not each create and delete it.
local call = require("core.call")
local documents = require("core.documents")
local tasks = require("core.tasks")

local listing = {}

local PRUNED_AFTER = 60000

function listing.add(name, queue)
  queue.revision = 0
  documents.put(keys.queue(name), queue)
  redis.call("SADD", keys.queues, name)
  tasks.schedule("prune", name, call.now + PRUNED_AFTER)
end

function listing.is_in_use(name, queue)
  if queue.claimed + queue.parked + queue.members + queue.reserved ~= 0 then return true end
  if (queue.failed or 0) + (queue.stalled or 0) ~= 0 then return true end
  if queue.max_pending or queue.suspended or queue.paused or queue.sifting then return true end
  return redis.call("EXISTS", keys.ready(name), keys.delayed(name), keys.turns(name), keys.format1_failed(name)) > 0
end

function listing.prune(name, queue)
  if listing.is_in_use(name, queue) then return tasks.schedule("prune", name, call.now + PRUNED_AFTER) end
  documents.delete(keys.queue(name))
  redis.call("DEL", keys.wake(name), keys.timers(name), keys.turn_counts(name))
  redis.call("SREM", keys.queues, name)
  tasks.drop("prune", name)
end

return listing
