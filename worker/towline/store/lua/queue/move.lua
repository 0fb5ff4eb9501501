#!lua
-- Enqueues jobs from rows of the SQL table, each once, and as many as their queues have room for.
-- The blob holds their entries, whose ids are their rows'.
local call = require("core.call")
local entry = require("core.entry")
local script = require("core.script")
local intake = require("queue.intake")
local markers = require("queue.markers")

return script.write(function(request)
  if markers.is_late(request.permit) then return { late = true } end
  local no_memory = not call.has_room and require("memory.pressure").refusal()
  if no_memory then return no_memory end
  local lines, ids = {}, {}
  for _, line in ipairs(call.split("\n")) do
    local _, id = entry.split(line)
    if not markers.has(id) then
      lines[#lines + 1], ids[#ids + 1] = line, id
    end
  end
  local reply, moved, no_room = intake.take(lines, nil, false, true), {}, {}
  for number, id in ipairs(ids) do
    table.insert(reply.refused and reply.refused[tostring(number)] and no_room or moved, id)
  end
  markers.set(moved, request.permit)
  return { no_room = table.concat(no_room, " "), full = reply.full }
end)
