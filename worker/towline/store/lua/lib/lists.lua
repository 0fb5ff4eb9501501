-- Commands over many values.
local lists = {}

local CHUNK = 1000 -- `unpack` fails near 8,000 values
lists.PAGE = 16 -- entries may be 1 MiB each

-- Calls `command key values...` in chunks, and returns the last reply.
function lists.send(command, key, values)
  local reply
  for first = 1, #values, CHUNK do
    reply = redis.call(command, key, unpack(values, first, math.min(first + CHUNK - 1, #values)))
  end
  return reply
end

function lists.reader(key) return require("reader").new(key) end

return lists
