-- Claims the members that a ticket in the ready list stands for.
local errors = require("core.errors")
local lists = require("core.lists")
local groups = require("group.groups")
local lanes = require("group.lanes")
local queues = require("queue.queues")
local fetched = require("worker.fetched")

local tickets = {}

-- Returns how many members it took, and how many of them are listed ones on their first claim.
local function take_members(ticket, queue)
  local id, taken, listed = ticket.group.id, 0, 0
  local function wanted() return math.min(ticket.count - taken, fetched.wanted()) end
  local function take(text)
    fetched.add(text, queue, id)
    taken = taken + 1
  end
  local used, rest = lists.walk(keys.lane(id, queue), wanted, function(item)
    local mark = string.sub(item, 1, 1)
    local ranges = mark == "#" and require("group.ranges")
    local range = ranges and ranges.parse(item)
    if not range then
      if mark == "\t" then listed = listed + 1 end -- it has no `since` yet
      return take(item)
    end
    while wanted() > 0 and range.first <= range.last do take(ranges.take_one(range, ticket.since)) end
    return ranges.rest(range)
  end)
  fetched.store(queue)
  lists.trim(keys.lane(id, queue), used, rest)
  return taken, listed
end

local function redeem(ticket, queue)
  local group = ticket.group
  if not lanes.is_void(ticket) and groups.is_halted(group.id) then require("group.members").halt(group, "Cancelled") end
  if lanes.is_void(ticket) or not group.lanes[queue] then return nil end

  local taken, listed = take_members(ticket, queue)
  local lane = group.lanes[queue]
  lane.ticketed, group.out = lane.ticketed - taken, group.out + taken
  lanes.count(group, queue, -taken)
  lanes.reserve(groups.root(group), queue, -listed)
  if lane.ticketed == 0 then lanes.top_up(group, queue) end
  return taken < ticket.count and fetched.wanted() == 0 and lanes.ticket_text(ticket.since, group, ticket.count - taken)
end

-- Returns what is left of the ticket, if anything. An item that is no ticket is claimed as a garbled job.
function tickets.take(item, queue)
  local ok, rest = errors.guard(function()
    local ticket = lanes.parse_ticket(item)
    if not ticket then
      fetched.add(item, queue)
      return nil
    end
    local left = redeem(ticket, queue)
    if not left then queues.count(queue, "tickets", -1) end
    return left
  end)
  fetched.budget = fetched.budget - constants.GROUP_COST
  return ok and rest or nil
end

-- For each group of the fetched jobs, the nearest batch and chain.
function tickets.lineages()
  local lineages = {}
  for id in pairs(fetched.groups) do
    local around, group = {}, groups.peek(id)
    while group do
      if group.kind == "batch" and not around.batch then around.batch = group.id end
      if group.kind == "chain" and not around.chain then
        around.chain, around.chain_queue, around.chain_depth = group.id, group.queue, group.depth
      end
      group = groups.peek(group.parent)
    end
    lineages[id] = around
  end
  return lineages
end

return tickets
