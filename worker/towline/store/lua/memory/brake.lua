-- A job that fails, is delayed or is parked takes more memory than it did while it was ready. So once Redis is
-- nearly full of a namespace's work, a queue whose jobs mostly end that way is served only now and then.
local call = require("core.call")
local pressure = require("memory.pressure")
local queues = require("queue.queues")

local brake = {}

local BRAKES_AT = 9 -- times the free memory, which is at 90% for a lone namespace
local CAUTIOUS_BUDGET, LONGEST_PAUSE = 10, 60000
local GROWTH_COST, MOST_CREDIT = 4, 100 -- in jobs that have left

local pause, settled = 0, {}

-- Returns the brake if it applies to this call. `changes` has what each queue's claims have fallen by.
function brake.apply(fetched, changes)
  local load = pressure.review(0)
  -- Past its limit for some other cause, Redis is best helped by draining it.
  if load < BRAKES_AT or load == math.huge then return nil end
  fetched.budget, pause = math.max(1, CAUTIOUS_BUDGET * BRAKES_AT / load), math.min(LONGEST_PAUSE, 10 * load ^ 2)
  for queue, change in pairs(changes) do settled[queue] = -change end
  brake.finish()
  return brake
end

function brake.holds(queue) return call.now - (queues.get(queue).braked_at or 0) < pause end

-- Weighs what has grown against what has left.
function brake.finish()
  for name in pairs(call.grown or {}) do settled[name] = settled[name] or 0 end
  for name, count in pairs(settled) do
    local queue = queues.edit(name)
    local credit = (queue.credit or 0) + count - GROWTH_COST * (call.grown and call.grown[name] or 0)
    queue.credit, queue.braked_at = math.max(0, math.min(credit, MOST_CREDIT)), credit < 0 and call.now or queue.braked_at
  end
  settled, call.grown = {}, false
end

return brake
