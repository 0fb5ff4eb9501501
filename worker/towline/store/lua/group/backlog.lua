-- Lets members into their lanes, and starts nested groups, as far as the group's parallelism allows.
local call = require("core.call")
local jobs = require("core.jobs")
local lists = require("core.lists")
local groups = require("group.groups")
local lanes = require("group.lanes")
local members = require("group.members")

local backlog = {}

local MOST_CHILDREN = 1000

local function room_in(group)
  if group.parallelism then return group.parallelism - group.offered - group.out end
  return MOST_CHILDREN - group.children
end

local function start_child(group, child, budget)
  redis.call("SADD", keys.children(group.id), child.id)
  group.children, group.out = group.children + 1, group.out + 1
  members.start(child)
  budget:spend_on_group()
  return child.total - child.succeeded
end

-- For an item that was cancelled while it waited here.
local function skip(group, job, range, item)
  local count = range and require("group.ranges").length(range) or 1
  group.backlog = group.backlog - count -- first, since a skip may halt the group, which skips its backlog
  if range then return members.skip_range(group, item, count) and 0 end
  local settle = require("queue.settle")
  if job.since == "" then lanes.reserve(groups.root(group), job.queue, -1) end
  group.out = group.out + 1
  settle.job(job, settle.SKIPPED)
  return 0
end

-- Lets in one item: a nested group (">id"), part of a range, or a job. Returns how many jobs that stands
-- for, and what is left of the item.
local function admit(group, item, again, budget)
  local mark = string.sub(item, 1, 1)
  local child = mark == ">" and groups.get(string.sub(item, 2))
  if child then return start_child(group, child, budget) end
  budget:spend_on(item)
  local ranges = mark == "#" and require("group.ranges")
  local range = ranges and ranges.parse(item)
  local job = jobs.parse(range and "\t" .. range.id .. range.rest or item)
  -- A garbled item fails when it is claimed, like any other.
  local lane = job and lanes.name(job.queue, job.headers.priority) or next(group.lanes) or group.queue or constants.DEFAULT_QUEUE
  if job and job.headers.cancelled and not again then return skip(group, job, range, item) end
  if range then
    local count = math.min(room_in(group), ranges.length(range))
    lanes.push(group, lane, { ranges.take(range, count) }, count)
    return count, ranges.rest(range)
  end
  if job and again then
    require("queue.failures").remove_if_failed(job.id, budget)
    require("job.records").reopen(job)
    item = jobs.renew(job, call.now).entry
  end
  lanes.push(group, lane, { item }, 1)
  return 1
end

local function admit_from(group, key, counter, budget)
  local is_first = true -- one item is always let in, so that a chain never waits for maintenance
  local function wanted() return groups.is_open(group) and (is_first or not budget:spent()) and math.min(group[counter], room_in(group)) or 0 end
  lists.trim(key, lists.walk(key, wanted, function(item)
    local count, rest = admit(group, item, counter == "redoing", budget)
    group.backlog, is_first = group.backlog - count, false
    if not rest then group[counter] = group[counter] - 1 end
    return rest
  end))
end

-- Returns whether the budget left more to do.
function backlog.admit(group, budget)
  if group.redoing > 0 then admit_from(group, keys.redo(group.id), "redoing", budget) end
  if group.redoing == 0 then admit_from(group, keys.backlog(group.id), "waiting", budget) end
  return groups.is_open(group) and group.redoing + group.waiting > 0 and room_in(group) > 0
end

return backlog
