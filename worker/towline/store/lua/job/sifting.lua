-- Purges a ready list or a lane, and keeps the order of what stays. The list is set aside, and what stays goes
-- back to its front a part at a time. Meanwhile its queue is stopped. The queue's `sifting` says what to do, so
-- maintenance finishes it if the caller goes away.
local call = require("core.call")
local lists = require("core.lists")
local tasks = require("core.tasks")
local groups = require("group.groups")
local cancels = require("job.cancels")
local scan = require("job.scan")
local queues = require("queue.queues")

local sifting = {}

local ABANDONED_AFTER = 5000

local function list_of(queue, sift) return sift.lane and keys.lane(sift.group, sift.lane) or keys.ready(queue) end

function sifting.start(queue, sift)
  if redis.call("EXISTS", list_of(queue, sift)) == 0 then return end
  redis.call("RENAME", list_of(queue, sift), keys.sifted(queue))
  queues.edit(queue).sifting = sift
end

-- Returns how many jobs it has cancelled.
function sifting.step(queue)
  local sift, key, count, kept = queues.get(queue).sifting, keys.sifted(queue), 0, {}
  if not sift then return 0 end
  local group, seen = groups.get(sift.group), 0
  if sift.lane and not (group and group.lanes[sift.lane]) then redis.call("UNLINK", key) end
  scan.pages({ key = key, is_list = true, offset = 0 }, function(item)
    local job = (not sift.lane or groups.is_open(group)) and scan.match(item, sift.filter)
    seen = seen + 1
    if not job then
      kept[#kept + 1] = item
      return 0
    end
    count = count + (sift.lane and cancels.in_lane(job, item, group, sift.lane) or 1)
    return sift.lane and 2 * constants.GROUP_COST or 2 * cancels.in_ready_list(job)
  end)
  lists.send("LPUSH", list_of(queue, sift), kept)
  redis.call("LTRIM", key, 0, -seen - 1)
  if redis.call("EXISTS", key) == 1 then
    tasks.schedule("sift", queue, call.now + ABANDONED_AFTER)
  else
    queues.edit(queue).sifting = nil
    tasks.drop("sift", queue)
    queues.wake(queue)
  end
  return count
end

return sifting
