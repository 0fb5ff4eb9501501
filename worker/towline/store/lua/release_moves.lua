#!lua flags=allow-oom
-- Starts the expiry of the markers of deleted rows, and gives a permit for the next move.
-- Blob: ids, with spaces between. Answer: deadline.
local call = require("call")
local markers = require("markers")

return call.write(function()
  if call.blob ~= "" then markers.release(call.split(" ")) end
  return cjson.encode({ deadline = call.now + markers.PERMIT_LASTS })
end)
