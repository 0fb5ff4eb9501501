#!lua flags=allow-oom
-- Starts the expiry of the markers of deleted rows, and gives a permit for the next move.
-- The blob holds the rows' ids, with spaces between.
local call = require("core.call")
local script = require("core.script")
local markers = require("queue.markers")

return script.write(function()
  local ids = call.split(" ")
  if #ids > 0 then markers.release(ids) end
  return { deadline = call.now + markers.PERMIT_LASTS }
end)
