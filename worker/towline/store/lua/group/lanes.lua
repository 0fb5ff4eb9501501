-- Members that may run wait in their group's lane for their queue. The queue's list holds only tickets,
-- each good for some of them and together for at most 1,000. So a backfill never starves other jobs, a
-- range stays a cursor, and a cancel voids every waiting member at once.
local call = require("core.call")
local lists = require("core.lists")
local groups = require("group.groups")
local queues = require("queue.queues")

local lanes = {}

local MOST_TICKETED = 1000

-- A ticket starts like an entry, so that the two compare by age.
function lanes.ticket_text(since, group, count)
  return since .. "\t" .. group.id .. "\t@\t" .. group.epoch .. "\t" .. count
end

function lanes.parse_ticket(item)
  local since, id, epoch, count = string.match(item, "^(%d+)\t([%w.]+)\t@\t(%d+)\t(%d+)$")
  return since and { since = since, group = groups.get(id), epoch = tonumber(epoch), count = tonumber(count) }
end

function lanes.is_void(ticket) return not ticket.group or ticket.group.epoch ~= ticket.epoch end

local function issue(group, queue, count, in_front)
  queues.push(queue, { lanes.ticket_text(call.now_text, group, count) }, in_front)
  queues.count(queue, "tickets", 1)
  group.lanes[queue].ticketed = group.lanes[queue].ticketed + count
end

function lanes.top_up(group, queue)
  local lane = group.lanes[queue]
  local count = math.min(lane.waiting, MOST_TICKETED) - lane.ticketed
  if count > 0 then issue(group, queue, count) end
end

function lanes.count(group, queue, change)
  group.lanes[queue] = group.lanes[queue] or { waiting = 0, ticketed = 0 }
  group.lanes[queue].waiting = group.lanes[queue].waiting + change
  group.offered = group.offered + change
  if groups.is_open(group) then queues.count(queue, "members", change) end
end

-- Adds items that stand for `count` members.
function lanes.push(group, queue, items, count, in_front)
  lists.send(in_front and "LPUSH" or "RPUSH", keys.lane(group.id, queue), items)
  lanes.count(group, queue, count)
  if in_front then
    issue(group, queue, count, true)
  elseif groups.is_open(group) then
    lanes.top_up(group, queue)
  end
end

function lanes.open(group)
  for queue, lane in pairs(group.lanes) do
    queues.count(queue, "members", lane.waiting)
    lanes.top_up(group, queue)
  end
end

function lanes.close(group)
  group.epoch = group.epoch + 1
  for queue, lane in pairs(group.lanes) do
    queues.count(queue, "members", -lane.waiting)
    if lane.ticketed > 0 then require("core.tasks").schedule("void_tickets", queue) end
    lane.ticketed = 0
  end
end

-- Listed members count against max_pending from submission until their first claim or their group's end.
function lanes.reserve(root, queue, change)
  root.reserved = root.reserved or {}
  change = math.max(change, -(root.reserved[queue] or 0))
  root.reserved[queue] = (root.reserved[queue] or 0) + change
  queues.count(queue, "reserved", change)
end

function lanes.unreserve(root)
  for queue, reserved in pairs(root.reserved or {}) do lanes.reserve(root, queue, -reserved) end
  root.reserved = nil
end

return lanes
