-- Members that may run wait in their group's lane for their queue. The queue's list holds only tickets,
-- each good for some of them and together for at most 1,000. So a backfill never starves other jobs, a
-- range stays a cursor, and a cancel voids every waiting member at once.
local keys = require("keys")
local call = require("call")
local lists = require("lists")
local chores = require("chores")
local queues = require("queues")
local groups = require("groups")
local ranges = require("ranges")

local lanes = {}

local MOST_TICKETED = 1000

-- A ticket starts like an entry, so that the two compare by age.
local function ticket_text(since, group, count)
  return table.concat({ since, group.id, "@", group.epoch, count }, "\t")
end

function lanes.parse_ticket(item)
  local since, id, epoch, count = string.match(item, "^(%d+)\t([%w.]+)\t@\t(%d+)\t(%d+)$")
  return since and { since = since, group = groups.get(id), epoch = tonumber(epoch), count = tonumber(count) }
end

function lanes.is_void(ticket) return not ticket.group or ticket.group.epoch ~= ticket.epoch end

local function issue(group, queue, count)
  local lane = group.lanes[queue]
  lane.ticketed = lane.ticketed + count
  queues.count(queue, "tickets", 1)
  return ticket_text(call.now, group, count)
end

local function top_up(group, queue)
  local lane = group.lanes[queue]
  local count = math.min(lane.waiting, MOST_TICKETED) - lane.ticketed
  if count > 0 then queues.push(queue, { issue(group, queue, count) }) end
end

local function count_waiting(group, queue, change)
  group.lanes[queue] = group.lanes[queue] or { waiting = 0, ticketed = 0 }
  group.lanes[queue].waiting = group.lanes[queue].waiting + change
  group.offered = group.offered + change
  if groups.is_open(group) then queues.count(queue, "members", change) end
end

-- Appends items that stand for `count` members.
function lanes.push(group, queue, items, count)
  lists.send("RPUSH", keys.lane(group.id, queue), items)
  count_waiting(group, queue, count)
  if groups.is_open(group) then top_up(group, queue) end
end

function lanes.push_front(group, queue, entry)
  redis.call("LPUSH", keys.lane(group.id, queue), entry)
  count_waiting(group, queue, 1)
  queues.push_front(queue, issue(group, queue, 1))
end

function lanes.open(group)
  for queue, lane in pairs(group.lanes) do
    queues.count(queue, "members", lane.waiting)
    top_up(group, queue)
  end
end

function lanes.close(group)
  group.epoch = group.epoch + 1
  for queue, lane in pairs(group.lanes) do
    queues.count(queue, "members", -lane.waiting)
    if lane.ticketed > 0 then chores.schedule("void_tickets", queue) end
    lane.ticketed = 0
  end
end

-- Listed members count against max_pending from submission until their first claim or their group's end.
function lanes.charge(root, queue, change)
  root.charges = root.charges or {}
  change = math.max(change, -(root.charges[queue] or 0))
  root.charges[queue] = (root.charges[queue] or 0) + change
  queues.count(queue, "charged", change)
end

function lanes.discharge(root)
  for queue, charged in pairs(root.charges or {}) do lanes.charge(root, queue, -charged) end
end

-- Moves members into the haul, as many as the ticket allows. Returns what is left of the ticket, if anything.
function lanes.redeem(ticket, queue, haul)
  local group = ticket.group
  local reader, taken, listed = lists.reader(keys.lane(group.id, queue)), 0, 0
  local function wanted() return math.min(ticket.count - taken, haul.room) end
  while wanted() > 0 do
    local item = reader:next(wanted())
    if not item then break end
    local range = ranges.parse(item)
    if range then
      while wanted() > 0 and range.first <= range.last do
        haul:add(ranges.take_one(range, ticket.since), queue)
        taken = taken + 1
      end
      if range.first <= range.last then reader:leave(ranges.rest(range)) end
    else
      if string.byte(item) == string.byte("\t") then listed = listed + 1 end
      haul:add(item, queue)
      taken = taken + 1
    end
  end
  haul:store(queue)
  reader:commit()

  local lane = group.lanes[queue]
  lane.ticketed, group.out = lane.ticketed - taken, group.out + taken
  count_waiting(group, queue, -taken)
  lanes.charge(groups.root(group), queue, -listed)
  if lane.ticketed == 0 then top_up(group, queue) end
  return taken < ticket.count and haul.room == 0 and ticket_text(ticket.since, group, ticket.count - taken) or nil
end

return lanes
