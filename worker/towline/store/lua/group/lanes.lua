-- Members that may run wait in their group's lanes, one for each queue and priority. The queue holds only one
-- ticket for a lane. So a range stays a cursor, and a cancel voids every waiting member at once.
--
-- A ticket waits in the ready list like a job. Once a batch has begun, its tickets and those of its nested
-- groups go among the queue's turns under one key, so that it takes turns with other work.
local call = require("core.call")
local lists = require("core.lists")
local groups = require("group.groups")
local queues = require("queue.queues")

local lanes = {}

function lanes.name(queue, priority) return (priority or 0) == 0 and queue or queue .. "^" .. priority end

local function place_of(name)
  local mark = string.find(name, "^", 1, true)
  if not mark then return name, 0 end
  return string.sub(name, 1, mark - 1), tonumber(string.sub(name, mark + 1)) or 0
end

-- It starts like an entry, so that the two compare by age.
local function ticket_text(group, name, priority)
  return group.lanes[name].since .. "\t" .. group.id .. "\t@\t" .. group.epoch .. "\t" .. priority .. "\t" .. groups.fair_key(group)
end

-- One of format 1 ends with a number of members, which no longer matters.
function lanes.parse_ticket(item)
  local id, epoch, number, fair_key = string.match(item, "^[0-9]+\t([0-9a-zA-Z.]+)\t@\t(%d+)\t(%-?%d+)\t?(%S*)$")
  return id and {
    group = groups.get(id), epoch = tonumber(epoch), priority = fair_key ~= "" and tonumber(number) or 0, fair_key = fair_key,
  }
end

function lanes.is_void(ticket) return not ticket.group or ticket.group.epoch ~= ticket.epoch end

function lanes.takes_turns(group)
  local root = groups.root(group)
  return root.fair_key or root.begun and (group.parent or group.kind == "batch")
end

-- Takes a ticket out of the turns. Returns whether it was there.
function lanes.withdraw(text, queue, ticket)
  local was_there = require("queue.turns").remove(queue, nil, text, ticket.priority, ticket.fair_key)
  if was_there then queues.count(queue, "tickets", -1) end
  return was_there
end

-- Gives the lane a ticket if it needs one. Returns whether that went among the turns.
function lanes.top_up(group, name, in_front)
  local lane, queue, priority = group.lanes[name], place_of(name)
  if lane.ticketed or lane.stalled or lane.waiting <= 0 then return false end
  local text, in_turns = ticket_text(group, name, priority), priority ~= 0 or lanes.takes_turns(group)
  lane.ticketed = true
  if in_turns then
    if not require("queue.turns").add(queue, nil, text, priority, groups.fair_key(group), in_front) then return true end
    queues.wake(queue)
  else
    queues.push(queue, { text }, in_front)
  end
  queues.count(queue, "tickets", 1)
  return in_turns
end

local function count_in_queue(name, lane, change)
  queues.count((place_of(name)), lane.stalled and "stalled" or "members", change)
end

function lanes.count(group, name, change)
  local lane = group.lanes[name] or { waiting = 0 }
  if lane.waiting == 0 and not lane.ticketed then lane.since = call.now end
  group.lanes[name], lane.waiting, group.offered = lane, lane.waiting + change, group.offered + change
  if groups.is_open(group) then count_in_queue(name, lane, change) end
end

-- Its range gives no more members while `most` of the group's are deferred. With nil, it goes on.
function lanes.stall(group, name, most)
  local lane = group.lanes[name]
  count_in_queue(name, lane, -lane.waiting)
  lane.stalled = most
  count_in_queue(name, lane, lane.waiting)
end

function lanes.resume(group)
  for name, lane in pairs(group.lanes) do
    if lane.stalled and group.deferred <= lane.stalled / 2 then
      lanes.stall(group, name, nil)
      lanes.top_up(group, name)
    end
  end
end

-- Adds items that stand for `count` members.
function lanes.push(group, name, items, count, in_front)
  lists.send(in_front and "LPUSH" or "RPUSH", keys.lane(group.id, name), items)
  lanes.count(group, name, count)
  if in_front and group.lanes[name].stalled then lanes.stall(group, name, nil) end
  if groups.is_open(group) then lanes.top_up(group, name, in_front) end
end

function lanes.open(group)
  for name, lane in pairs(group.lanes) do
    lane.since = call.now
    count_in_queue(name, lane, lane.waiting)
    lanes.top_up(group, name)
  end
end

function lanes.close(group)
  for name, lane in pairs(group.lanes) do
    local queue, priority = place_of(name)
    local ticket = { priority = priority, fair_key = groups.fair_key(group) }
    count_in_queue(name, lane, -lane.waiting)
    if lane.ticketed and not lanes.withdraw(ticket_text(group, name, priority), queue, ticket) then
      require("core.tasks").schedule("void_tickets", queue)
    end
    lane.ticketed, lane.stalled = nil, nil
  end
  group.epoch = group.epoch + 1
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
