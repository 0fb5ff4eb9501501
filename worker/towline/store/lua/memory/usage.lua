-- Counts the bytes of what is scattered over many keys: payloads, groups, failed jobs and history.
local hashes = require("core.hashes")

local usage = {}

function usage.get(kind) return tonumber(hashes.get(keys.usage, kind) or 0) end

function usage.add(kind, bytes)
  if bytes == 0 then return end
  local total = usage.get(kind) + bytes
  hashes.put(keys.usage, kind, total > 0 and total)
end

return usage
