#!lua flags=no-writes
-- How full Redis is, and what this namespace keeps in it.
local script = require("core.script")
local measure = require("memory.measure")

return script.read(function()
  local used, limit = measure.server()
  return { used = used, limit = limit, bytes = measure.namespace() }
end)
