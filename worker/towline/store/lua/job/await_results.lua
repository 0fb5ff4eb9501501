#!lua flags=allow-oom
-- Has a waiter woken when each of some jobs ends. Only a job with a record that waits can be awaited.
local hashes = require("core.hashes")
local script = require("core.script")

local MOST_WAITER_BYTES = 33 * 1000

return script.write(function(request)
  local refused = {}
  for _, id in ipairs(request.ids) do
    local waiters = hashes.get(keys.awaited, id) or ""
    if redis.call("HEXISTS", keys.records, id) == 0 or #waiters > MOST_WAITER_BYTES then
      refused[id] = true
    elseif not string.find(waiters, request.waiter, 1, true) then
      hashes.put(keys.awaited, id, waiters .. " " .. request.waiter)
    end
  end
  return { refused = refused }
end)
