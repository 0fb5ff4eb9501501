-- What the end of a member or a callback does to its group.
local keys = require("keys")
local call = require("call")
local jobs = require("jobs")
local queues = require("queues")
local groups = require("groups")
local lanes = require("lanes")

local members = {}

local MOST_REPORTED = 5

-- Cancels the group. Its waiting members stay where they are, for a retry, and count as skipped.
function members.halt(group, reason)
  if not groups.is_open(group) then return end
  lanes.close(group)
  group.cancelled_by = reason
  groups.count(group, "skipped", group.offered + group.backlog)
  groups.touch(group)
end

function members.enqueue_callbacks(group, role, failure)
  for _, template in ipairs(redis.call("LRANGE", keys.callbacks(group.id, role), 0, -1)) do
    local job = jobs.parse(template)
    job.since, job.id = call.now, job.id .. "." .. group.run
    queues.push(job.queue, { jobs.rewrite(job, { role = role, failure = failure }).entry })
    group.callbacks = group.callbacks + 1
  end
end

-- A retry enqueues the callbacks afresh, so the failures of their last run no longer stand.
function members.forget_failed_callbacks(group)
  for _, role in ipairs({ "then", "catch", "finally" }) do
    for _, template in ipairs(redis.call("LRANGE", keys.callbacks(group.id, role), 0, -1)) do
      local job = jobs.parse(template)
      require("failures").forget(job.queue, job.id .. "." .. group.run)
    end
  end
end

function members.catch(group, failure)
  if group.caught then return end
  group.caught = true
  members.enqueue_callbacks(group, "catch", failure)
end

function members.report(group, failure)
  for each in groups.lineage(group) do
    if each.reported < MOST_REPORTED then each.reported = redis.call("RPUSH", keys.reported(each.id), failure) end
  end
end

-- A batch answers for every failure beneath it. A chain answers only for its own steps: it learns of a
-- nested group's when that has finished.
local function spread_failure(group, failure)
  members.report(group, failure)
  for each in groups.lineage(group) do
    if each == group or each.kind == "batch" then
      members.catch(each, failure)
      if not each.allow_failures or each.failed > each.max_failures then members.halt(each, "JobFailed") end
    end
  end
end

local function callback_ended(group, kind, failure)
  group.callbacks = group.callbacks - 1
  if kind == "failed" then
    groups.count(group, "failed_callbacks", 1)
    members.report(group, failure)
  end
end

-- `kind` is succeeded, failed or skipped.
function members.ended(job, kind, failure)
  local group = groups.get(job.group)
  if not group then return end
  groups.touch(group)
  if job.notes.role then return callback_ended(group, kind, failure) end
  if kind ~= "succeeded" then redis.call("RPUSH", keys.redo(group.id), job.entry) end
  group.out = group.out - 1
  groups.count(group, kind, 1)
  if kind == "failed" then spread_failure(group, failure) end
end

return members
