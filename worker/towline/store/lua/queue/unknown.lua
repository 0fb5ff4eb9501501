-- What a queue's workers could not run lately, for its status: names that they do not know, and jobs that
-- need a newer release.
local call = require("core.call")
local queues = require("queue.queues")

local unknown = {}

local SHOWN_FOR, MOST_NAMES = 60000, 10

-- Each name with when it was last seen, and how many there are.
function unknown.names(queue)
  local recent, count = {}, 0
  for name, seen in pairs(queues.get(queue).unknown or {}) do
    if seen > call.now - SHOWN_FOR then
      recent[name], count = seen, count + 1
    end
  end
  return recent, count
end

function unknown.add_name(queue, name)
  local recent, count = unknown.names(queue)
  if recent[name] or count < MOST_NAMES then recent[name] = call.now end
  queues.edit(queue).unknown = recent
end

function unknown.needs_newer_worker(queue) return (queues.get(queue).too_new_at or 0) > call.now - SHOWN_FOR end

function unknown.add_too_new(queue) queues.edit(queue).too_new_at = call.now end

return unknown
