-- Claims from a queue's ready list, which is first in, first out.
local lists = require("core.lists")
local fetched = require("worker.fetched")

local ready = {}

-- Claims until the call has `up_to` jobs, or all that it wants. Returns whether the list is now empty.
function ready.take(queue, up_to)
  local key = keys.ready(queue)
  local wanted = up_to and function() return math.min(fetched.wanted(), up_to - #fetched.ids) end or fetched.wanted
  local used, _, at_end = lists.walk(key, wanted, function(item)
    if not fetched.add(item, queue, nil, true) then require("worker.tickets").take(item, queue) end
  end)
  fetched.store(queue)
  lists.trim(key, used)
  return at_end
end

return ready
