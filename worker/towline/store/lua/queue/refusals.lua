-- Says why a queue takes no more jobs.
local queues = require("queue.queues")

local refusals = {}

-- `first` is true once each time that the queue fills, so that only one producer warns of it.
function refusals.of(name, wanted, own_limit)
  local room, limit = queues.room(name, own_limit)
  local first = not queues.get(name).full
  if first then queues.edit(name).full = true end
  return { queue = name, limit = limit, held = limit - room, wanted = wanted, first = first }
end

-- A refusal if any queue lacks the room, or nil. `wanted` is a number of jobs for each queue.
function refusals.any(wanted, own_limit)
  for name, count in pairs(wanted) do
    if count > queues.room(name, own_limit) then return refusals.of(name, count, own_limit) end
  end
end

return refusals
