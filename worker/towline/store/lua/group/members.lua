-- Starts and halts a group, and counts the end of each member and callback.
local call = require("core.call")
local tasks = require("core.tasks")
local callbacks = require("group.callbacks")
local groups = require("group.groups")
local lanes = require("group.lanes")

local members = {}

local MOST_REPORTED = 5

-- Starts a filled group, or a finished one again with the members that did not succeed.
function members.start(group)
  if group.starts > 0 then
    group.redoing = redis.call("LLEN", keys.redo(group.id))
    redis.call("DEL", keys.reported(group.id))
    if group.failed_callbacks > 0 then callbacks.forget_failures(group) end
  end
  group.state, group.starts, group.started_at = "running", group.starts + 1, call.now
  group.failed, group.skipped, group.failed_callbacks, group.reported = 0, 0, 0, 0
  group.cancelled_by, group.caught, group.finished_at = nil, nil, nil
  group.backlog = group.total - group.succeeded - group.offered
  if group.deadline then tasks.schedule("deadline", group.id, call.now + group.deadline) end
  if not group.parent and group.kind ~= "single" then redis.call("HSET", keys.unfinished, group.id, group.kind) end
  lanes.open(group)
  groups.touch(group)
end

-- Cancels the group. Its waiting members stay where they are, for a retry, and count as skipped.
function members.halt(group, reason)
  if not groups.is_open(group) then return end
  lanes.close(group)
  group.cancelled_by = reason
  groups.count(group, "skipped", group.offered + group.backlog)
  groups.touch(group)
end

local function report(group, failure)
  for each in groups.lineage(group) do
    if each.reported < MOST_REPORTED then each.reported = redis.call("RPUSH", keys.reported(each.id), failure) end
  end
end

-- Cancels a group for a fault that is no job's own.
function members.fail_group(group, reason, message)
  local failure = require("queue.failures").describe(group.id, "", "", reason, message)
  report(group, failure)
  callbacks.catch(group, failure)
  members.halt(group, reason)
  groups.touch(group)
end

-- A batch answers for every failure beneath it. A chain answers only for its own steps: it learns of a
-- nested group's when that has finished.
local function spread_failure(group, failure)
  report(group, failure)
  for each in groups.lineage(group) do
    if each == group or each.kind == "batch" then
      callbacks.catch(each, failure)
      if not each.allow_failures or each.failed > each.max_failures then members.halt(each, "JobFailed") end
    end
  end
end

local function callback_ended(group, kind, failure)
  group.callbacks = group.callbacks - 1
  if kind == "failed" then
    groups.count(group, "failed_callbacks", 1)
    report(group, failure)
  end
end

-- `kind` is succeeded, failed or skipped. With `job.ids`, it stands for several members that have succeeded alike.
function members.ended(job, kind, failure)
  local group = groups.get(job.group)
  if not group then return end
  groups.touch(group)
  if job.headers.role then return callback_ended(group, kind, failure) end
  if job.headers.feeds then require("group.nodes").tell(group, kind, job.headers.feeds) end
  if kind == "succeeded" then
    if job.headers.output and call.outputs then require("group.outputs").keep(group, job) end
  else
    redis.call("RPUSH", keys.redo(group.id), job.entry)
    if group.expands then groups.resize(groups.root(group), (groups.root(group).bytes or 0) + #job.entry) end
  end
  local count = job.ids and #job.ids or 1
  group.out = group.out - count
  groups.count(group, kind, count)
  if kind == "failed" then spread_failure(group, failure) end
  -- Nothing says any more what depends on a garbled member, and that would wait for ever.
  if job.headers.cause == "Garbled" and groups.root(group).has_graph then members.halt(groups.root(group), "JobFailed") end
  if kind == "skipped" and group.kind == "chain" then members.halt(group, "Cancelled") end
end

-- For a range or a nested group that will not run, and stands for `count` members.
function members.skip_item(group, item, count)
  redis.call("RPUSH", keys.redo(group.id), item)
  groups.count(group, "skipped", count)
  groups.touch(group)
  if group.kind == "chain" then members.halt(group, "Cancelled") end
end

-- Returns `count`, which is the range's length.
function members.skip_range(group, item, count)
  local unmarked, headers = require("group.ranges").unmarked(item)
  if headers.feeds then require("group.nodes").tell(group, "skipped", headers.feeds) end
  members.skip_item(group, unmarked, count)
  return count
end

return members
