#!lua
-- Writes one part of a plan into a group, for each of several groups. A new group starts with its last part, so none
-- of it runs unless all of it is there. A running group cannot finish between two parts. The blob holds the chunks' lines.
local call = require("core.call")
local script = require("core.script")
local tasks = require("core.tasks")
local chunks = require("group.chunks")
local groups = require("group.groups")
local lanes = require("group.lanes")
local members = require("group.members")
local progress = require("group.progress")
local refusals = require("queue.refusals")

local ABANDONED_AFTER = 60000

local lines, no_memory = call.split("\n"), nil

-- Whether someone goes on with a fill that breaks off: a SQL row's, or a resource's.
local function is_resumed(group, request) return request.permit or group.owner and group.state == "filling" end

local function write(group, request)
  for queue, count in pairs(request.listed or {}) do lanes.reserve(groups.root(group), queue, count) end
  chunks.write(group, request.chunks, { unpack(lines, request.first_line, request.last_line) })
  group.fills[request.token] = request.next_offset

  local subject = group.id .. " " .. request.token
  if not request.next_offset then
    if request.offset > 0 then tasks.drop("abandon", subject) end
    groups.touch(group)
  elseif not is_resumed(group, request) then
    tasks.schedule("abandon", subject, call.now + ABANDONED_AFTER)
  end

  if group.state == "filling" then
    group.layout = request.next_offset and constants.LAYOUT
    if not request.next_offset then members.start(group) end
    if group.cancel_requested then members.halt(group, "Cancelled") end
  end
end

-- Another release would cut the plan into other chunks, with other ids, so its parts cannot be built on.
local function start_over(group)
  if not groups.delete_nested(group, require("core.budget").new()) then return end
  lanes.unreserve(group)
  groups.empty(group)
  groups.resize(group, 0)
  groups.create(group)
end

local function fill(request)
  local group, is_first_fill = groups.get(request.group), request.token == request.group
  local markers = request.permit and require("queue.markers")
  if markers and markers.is_late(request.permit) then return { outcome = "late" } end
  if markers and markers.has(request.group) and not (group and group.state == "filling") then
    return { outcome = "whole" }
  end
  if group and group.state == "purging" or not (group or request.create) then return { outcome = "missing" } end
  if group then
    if group.cancelled_by == "Abandoned" then return { outcome = "finished" } end
    if is_first_fill and group.state ~= "filling" then return { outcome = "whole" } end
    if not is_first_fill and group.state ~= "running" then return { outcome = "finished" } end
    if is_first_fill and group.fills[request.token] and group.layout ~= constants.LAYOUT then
      start_over(group)
      return { outcome = "partial", offset = 0 }
    end
    local offset = group.fills[request.token] or 0
    if offset ~= request.offset then return { outcome = "partial", offset = offset } end
  end
  if no_memory == nil then no_memory = not call.has_room and require("memory.pressure").refusal() or false end
  if no_memory then
    if group and group.fills[request.token] and not is_resumed(group, request) then
      tasks.schedule("abandon", group.id .. " " .. request.token)
    end
    return no_memory
  end
  local full = refusals.any(request.listed or {}, request.limit)
  if full then return { outcome = "full", full = full } end
  write(group or groups.create({ id = request.group }), request)
  if markers then markers.set({ request.group }, request.permit) end
  return { outcome = request.next_offset and "partial" or "whole", offset = request.next_offset }
end

return script.once(function(request)
  local results = {}
  for index, part in ipairs(request.parts) do results[index] = fill(part) end
  progress.advance()
  results[#results].maintenance_due = progress.is_behind or nil
  return no_memory or { results = results }
end)
