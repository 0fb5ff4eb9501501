#!lua
-- Writes one part of a plan into a group. A new group starts with its last part, so none of it runs unless
-- all of it is there. A running group cannot finish between two parts.
-- Request: group, token (names this fill: the group's own id for its first), create, offset, next_offset
--   (absent on the last part), charges and limit (on the first), permit (for a row of the SQL table), rows.
--   Blob: the rows' lines.
-- Answer: missing, finished, full, late, or the offset to go on from (absent when all is written).
local call = require("call")
local chores = require("chores")
local queues = require("queues")
local groups = require("groups")
local lanes = require("lanes")
local members = require("members")
local progress = require("progress")
local rows = require("rows")

local ABANDONED_AFTER = 60000

local function write(group, request)
  for queue, count in pairs(request.charges or {}) do lanes.charge(groups.root(group), queue, count) end
  rows.write(request.rows, call.split("\n"))
  group.fills[request.token] = request.next_offset

  local chore = group.id .. " " .. request.token
  if not request.next_offset then
    chores.drop("abandon", chore)
    groups.touch(group)
  elseif not (request.permit or group.owner and group.state == "filling") then -- those two are resumed
    chores.schedule("abandon", chore, call.now + ABANDONED_AFTER)
  end

  if group.state == "filling" and not request.next_offset then
    progress.start(group)
    if group.cancel_requested then members.halt(group, "Cancelled") end
  end
end

local function fill(request)
  local group, is_first_fill = groups.get(request.group), request.token == request.group
  local markers = request.permit and require("markers")
  if markers and markers.is_late(request.permit) then return { late = true } end
  if markers and markers.has(request.group) and not (group and group.state == "filling") then return {} end
  if group and group.state == "purging" or not (group or request.create) then return { missing = true } end
  if group then
    if group.cancelled_by == "Abandoned" then return { finished = true } end
    if is_first_fill and group.state ~= "filling" then return {} end
    if not is_first_fill and group.state ~= "running" then return { finished = true } end
    local offset = group.fills[request.token] or 0
    if offset ~= request.offset then return { offset = offset } end
  end
  local full = queues.refusal(request.charges or {}, request.limit)
  if full then return { full = full } end
  write(group or groups.create({ id = request.group }), request)
  if markers then markers.set({ request.group }, request.permit) end
  return { offset = request.next_offset }
end

return call.once(function(request)
  local answer = fill(request)
  progress.save()
  return answer
end)
