-- Moves groups on: lets members in, enqueues callbacks and finishes. Each call ends with `progress.save`.
local keys = require("keys")
local call = require("call")
local Budget = require("budget")
local lists = require("lists")
local jobs = require("jobs")
local chores = require("chores")
local queues = require("queues")
local groups = require("groups")
local ranges = require("ranges")
local lanes = require("lanes")
local failures = require("failures")
local members = require("members")
local places = require("places")
local settle = require("settle")

local progress = {}

local MOST_CHILDREN = 1000
local CLEAN_KEPT_FOR = 7 * 86400000

local budget = Budget.new()

-- Starts a filled group, or a finished one again with the members that did not succeed.
function progress.start(group)
  if group.run > 0 then
    group.redoing = redis.call("LLEN", keys.redo(group.id))
    redis.call("DEL", keys.reported(group.id))
    if group.failed_callbacks > 0 then members.forget_failed_callbacks(group) end
  end
  group.state, group.run, group.started_at = "running", group.run + 1, call.now
  group.failed, group.skipped, group.failed_callbacks, group.reported = 0, 0, 0, 0
  group.cancelled_by, group.caught, group.finished_at = nil, nil, nil
  group.backlog = group.total - group.succeeded - group.offered
  if group.deadline then chores.schedule("deadline", group.id, call.now + group.deadline) end
  if not group.parent and group.kind ~= "run" then redis.call("HSET", keys.unfinished, group.id, group.kind) end
  lanes.open(group)
  groups.touch(group)
end

local function room_in(group)
  if group.parallelism then return group.parallelism - group.offered - group.out end
  return MOST_CHILDREN - group.children
end

local function start_child(group, child)
  redis.call("SADD", keys.children(group.id), child.id)
  group.children, group.out = group.children + 1, group.out + 1
  progress.start(child)
  budget:spend_on_group()
  return child.total - child.succeeded
end

-- Lets in one item: a nested group (">id"), part of a range, or a job. Returns how many jobs that stands
-- for, and what is left of the item.
local function admit(group, item, again)
  if string.byte(item) == string.byte(">") then return start_child(group, groups.get(string.sub(item, 2))) end
  budget:spend_on(item)
  local range = ranges.parse(item)
  if range then
    local count = math.min(room_in(group), ranges.length(range))
    lanes.push(group, range.queue, { ranges.take(range, count) }, count)
    return count, ranges.rest(range)
  end
  local job = jobs.parse(item)
  lanes.push(group, job.queue, { again and jobs.renew(job, call.now).entry or item }, 1)
  if again then failures.forget(job.queue, job.id) end
  return 1
end

local function admit_from(group, key, counter)
  if group[counter] == 0 then return end
  local reader = lists.reader(key)
  -- One item is always let in, so that a chain never waits for a chore.
  while group[counter] > 0 and room_in(group) > 0 and (reader.read == 0 or not budget:spent()) do
    local count, rest = admit(group, reader:next(math.min(group[counter], room_in(group))), counter == "redoing")
    group.backlog = group.backlog - count
    if rest then reader:leave(rest) else group[counter] = group[counter] - 1 end
  end
  reader:commit()
end

-- Each of these two returns whether it has more to do.
local function admit_members(group)
  admit_from(group, keys.redo(group.id), "redoing")
  if group.redoing == 0 then admit_from(group, keys.backlog(group.id), "waiting") end
  return group.redoing + group.waiting > 0 and room_in(group) > 0
end

local function sweep_cancelled(group)
  while group.resting > 0 and not budget:spent() do
    local job, key = places.any_resting(group)
    settle.job(jobs.parse(job.entry), settle.SKIPPED)
    places.rouse(job, key)
    budget:spend_on_group()
  end
  while group.children > 0 and not budget:spent() do
    local child = groups.get(redis.call("SPOP", keys.children(group.id)))
    if not child then return false end
    members.halt(child, "Cancelled")
    budget:spend_on_group()
  end
  return group.resting + group.children > 0 and budget:spent()
end

local function hand_over(group, parent)
  redis.call("SREM", keys.children(parent.id), group.id)
  if not groups.is_clean(group) then redis.call("RPUSH", keys.redo(parent.id), ">" .. group.id) end
  parent.children, parent.out = parent.children - 1, parent.out - 1
  if parent.kind == "chain" and group.cancelled_by then
    local failure = group.cancelled_by ~= "Cancelled" and redis.call("LINDEX", keys.reported(group.id), 0)
    if failure then members.catch(parent, failure) end
    members.halt(parent, group.cancelled_by)
  end
  groups.touch(parent)
end

local function finish(group)
  group.state, group.finished_at = "finished", call.now
  if group.deadline then chores.drop("deadline", group.id) end
  if group.parent then return hand_over(group, groups.parent(group)) end
  lanes.discharge(group)
  redis.call("HDEL", keys.unfinished, group.id)
  if group.owner then return end -- kept as long as its resource
  if group.schedule then
    require("schedules").run_finished(group)
    -- A schedule may run every second, so only what someone may want to retry is kept.
    if group.kind == "run" then return groups.delete(group) end
    if groups.is_clean(group) then return chores.schedule("purge", group.id) end
  end
  local kept_for = group.reported > 0 and failures.KEPT_FOR or CLEAN_KEPT_FOR
  chores.schedule("purge", group.id, call.now + (group.discarded and 0 or kept_for))
end

local function all_members_ended(group)
  if group.out > 0 or next(group.fills) then return false end
  return group.cancelled_by or group.offered + group.waiting + group.redoing == 0
end

local function advance(group)
  if group.state == "running" then
    local step = group.cancelled_by and sweep_cancelled or admit_members
    if step(group) then chores.schedule("advance", group.id) end
    if not all_members_ended(group) then return end
    group.state = "closing"
    if group.succeeded == group.total and not groups.is_halted(group) then members.enqueue_callbacks(group, "then") end
  end
  if group.state == "closing" and group.callbacks == 0 then
    group.state = "finalizing"
    members.enqueue_callbacks(group, "finally")
  end
  if group.state == "finalizing" and group.callbacks == 0 then finish(group) end
end

function progress.advance()
  for group in groups.next_touched do
    if group.parent and groups.is_halted(groups.parent(group)) then members.halt(group, "Cancelled") end
    advance(group)
  end
end

function progress.save()
  progress.advance()
  groups.save()
  queues.save()
end

return progress
