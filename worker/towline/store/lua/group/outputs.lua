-- What members have returned for others to use. Workers read it by plain commands.
local call = require("core.call")
local lists = require("core.lists")
local groups = require("group.groups")
local queues = require("queue.queues")

local outputs = {}

-- An id starts with the member's position in its plan. In a range, its `first` follows that.
local function position_of(id) return string.sub(id, 1, string.find(id, ".", 1, true) and -22 or -27) end

function outputs.keep(group, job)
  local root, fields, bytes, largest = groups.root(group), {}, 0, 0
  for _, id in ipairs(job.ids or { job.id }) do
    local text = call.outputs[id]
    if text then
      fields[#fields + 1], fields[#fields + 2] = job.headers.output .. position_of(id), text
      bytes, largest = bytes + #text + constants.FIELD_BYTES, math.max(largest, #text)
    end
  end
  lists.send("HSET", keys.outputs(root.id), fields)
  groups.resize(root, (root.bytes or 0) + bytes)
  if largest > (root.largest_output or 0) then root.has_graph, root.largest_output = true, largest end
  queues.note_growth(job.queue, #fields / 2)
end

return outputs
