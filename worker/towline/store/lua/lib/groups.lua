-- A batch or a chain: its state and its counters. A chain is a group that lets in one member at a time.
--
--   filling -> running -> closing (`then` and `catch` run) -> finalizing (`finally` runs) -> finished
--
-- A nested group stays `filling` until its parent starts it. A retry takes a finished group back to `running`.
local keys = require("keys")
local Documents = require("documents")

local groups = {}

local documents = Documents.new(keys.group)
local changed, is_changed = {}, {}

local COUNTERS = {
  "total", "succeeded", "failed", "skipped", "failed_callbacks", -- of jobs, in nested groups too
  "offered",   -- members in lanes
  "out",       -- members that are claimed or resting, and nested groups that have started
  "resting",   -- members that wait in a zset
  "children",  -- nested groups that have started
  "backlog",   -- jobs that the backlog and the redo list stand for
  "waiting",   -- items in the backlog
  "redoing",   -- items at the head of the redo list that this run has yet to let in
  "callbacks", -- enqueued and not ended
  "reported",  -- failures in its list
  "run",       -- how often it has started
  "epoch",     -- rises at a cancel, which voids its tickets
}

function groups.create(group)
  for _, counter in ipairs(COUNTERS) do group[counter] = 0 end
  group.state, group.lanes, group.fills = "filling", {}, {}
  return documents:put(group.id, group)
end

function groups.get(id) return id and documents:get(id) end

function groups.parent(group) return groups.get(group.parent) end

function groups.root(group) return groups.get(group.root) or group end

-- Iterates over the group and then its ancestors.
function groups.lineage(group)
  return function(_, previous)
    if previous then return groups.parent(previous) end
    return group
  end
end

function groups.count(group, counter, change)
  while group do
    group[counter] = group[counter] + change
    group = groups.parent(group)
  end
end

function groups.is_open(group) return group.state == "running" and not group.cancelled_by end

-- A cancel reaches nested groups in bounded steps, so look upwards too.
function groups.is_halted(group)
  for each in groups.lineage(group) do
    if each.cancelled_by then return true end
  end
  return false
end

function groups.is_clean(group)
  return group.succeeded == group.total and group.failed_callbacks == 0 and not group.cancelled_by
end

-- Notes that the group may be able to move on. progress.lua takes it from there, once for each call.
function groups.touch(group)
  if is_changed[group] then return end
  is_changed[group] = true
  changed[#changed + 1] = group
end

function groups.next_touched()
  local group = table.remove(changed, 1)
  if group then is_changed[group] = nil end
  return group
end

function groups.delete(group)
  local id = group.id
  for queue in pairs(group.lanes) do redis.call("UNLINK", keys.lane(id, queue)) end
  redis.call("UNLINK", keys.backlog(id), keys.redo(id), keys.reported(id),
    keys.callbacks(id, "then"), keys.callbacks(id, "catch"), keys.callbacks(id, "finally"))
  documents:delete(id)
end

function groups.save() documents:save() end

return groups
