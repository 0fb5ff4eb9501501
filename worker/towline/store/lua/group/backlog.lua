-- Lets members into their lanes, and starts nested groups, as far as the group's parallelism allows.
local call = require("core.call")
local jobs = require("core.jobs")
local lists = require("core.lists")
local groups = require("group.groups")
local lanes = require("group.lanes")
local members = require("group.members")

local backlog = {}

local CHECK_COST = 2

local function room_in(group)
  if not group.parallelism then return constants.MOST_CHILDREN - group.children end
  return group.parallelism - group.offered - group.out - (group.kind == "chain" and group.blocked or 0)
end

local function start_child(group, child, budget)
  redis.call("SADD", keys.children(group.id), child.id)
  group.children, group.out = group.children + 1, group.out + 1
  members.start(child)
  budget:spend_on_group()
  return child.total - child.succeeded
end

-- For an item that was cancelled while it waited here, or that depends on something which did not succeed.
local function skip(group, item, child, range, job)
  local count = child and child.total or range and require("group.ranges").length(range) or 1
  group.backlog = group.backlog - count -- first, since a skip may halt the group, which skips its backlog
  local failure = group.kind == "chain" and (child or not job.headers.cancelled) and redis.call("LINDEX", keys.reported(group.id), 0)
  if failure then
    require("group.callbacks").catch(group, failure)
    members.halt(group, "JobFailed")
  end
  if child then
    require("group.nodes").tell_of_group(child, "skipped")
    members.skip_item(group, item, count)
  elseif range then
    members.skip_range(group, item, count)
  else
    local settle = require("queue.settle")
    if job.since == "" then lanes.reserve(groups.root(group), job.queue, -1) end
    group.out = group.out + 1
    settle.job(job, settle.SKIPPED)
  end
end

-- Lets in one item: a nested group (">id"), part of a range, or a job. Returns how many jobs that stands
-- for, and what is left of the item.
local function admit(group, item, again, budget)
  budget:spend_on(item)
  local mark = string.sub(item, 1, 1)
  local child = mark == ">" and groups.get(string.sub(item, 2))
  local ranges = mark == "#" and require("group.ranges")
  local range = ranges and ranges.parse(item)
  local job = not child and jobs.parse_routed(range and "\t" .. range.id .. range.rest or item)
  if job and again and not range then
    require("queue.failures").remove_if_failed(job.id, budget)
    require("job.records").reopen(job)
    item = jobs.renew(job, call.now).entry
  elseif job and job.headers.cancelled and job.headers.cancelled < groups.root(group).starts then
    item = (range and string.match(item, "^[^\t]*") or "") .. jobs.rewrite(job, { cancelled = false }).entry
    range = range and ranges.parse(item)
  end

  local node = child and child.node or job and job.headers.node
  if node then budget.left = budget.left - CHECK_COST end
  local state = job and job.headers.cancelled and "skipped" or node and require("group.nodes").check(group, node, item)
  if state == "skipped" then skip(group, item, child, range, job) end
  if state and state ~= "ready" then return 0 end

  if child then return start_child(group, child, budget) end
  -- A garbled item fails when it is claimed, like any other.
  local lane = job and lanes.name(job.queue, job.headers.priority) or next(group.lanes) or group.queue or constants.DEFAULT_QUEUE
  if range then
    local count = math.min(group.parallelism and room_in(group) or math.huge, ranges.length(range))
    lanes.push(group, lane, { ranges.take(range, count) }, count)
    return count, ranges.rest(range)
  end
  -- It is due only now. The zero says that it has never been claimed.
  if node then item = (job.since == "" and "0" or "") .. call.now_text .. string.sub(item, #tostring(job.since) + 1) end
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
