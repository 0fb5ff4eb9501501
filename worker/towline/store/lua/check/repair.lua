#!lua flags=allow-oom
-- Corrects the counters of a queue or a group, or frees a lock, unless it has changed since it was counted.
local script = require("core.script")
local tasks = require("core.tasks")
local groups = require("group.groups")
local lanes = require("group.lanes")
local holders = require("limit.holders")
local lines = require("limit.lines")
local queues = require("queue.queues")

-- A counter's name may be a path, such as "lanes mail waiting".
local function set_counters(document, counters)
  for path, value in pairs(counters) do
    local parent, name = nil, nil
    for step in string.gmatch(path, "%S+") do
      parent, name = parent and parent[name] or document, step
    end
    if name == "ticketed" then parent[name] = value > 0 or nil else parent[name] = value end
  end
end

local repairs = {}

function repairs.queue(request)
  if (queues.get(request.name).revision or 0) ~= request.revision then return false end
  set_counters(queues.edit(request.name), request.counters)
  queues.wake(request.name)
  return true
end

function repairs.group(request)
  local group = groups.peek(request.name)
  if not group or (group.revision or 0) ~= request.revision then return false end
  set_counters(groups.get(group.id), request.counters)
  for name in pairs(groups.is_open(group) and group.lanes or {}) do lanes.top_up(group, name) end
  tasks.schedule("advance", group.id) -- later, once the groups around it are right too
  return true
end

function repairs.lock(request)
  local holder = holders.get(request.name)
  if not holder or holder.since ~= request.revision then return false end
  holders.free(request.name, holder.job)
  lines.open_all(request.name)
  return true
end

return script.once(function(request) return { repaired = repairs[request.kind](request)  } end)
