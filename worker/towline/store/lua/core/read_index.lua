#!lua flags=no-writes
-- Reads a page of a hash, such as the one that says which resource owns each group.
local script = require("core.script")

return script.read(function(request)
  local page, fields = redis.call("HSCAN", request.key, request.cursor, "COUNT", 1000), {}
  for index = 1, #page[2], 2 do fields[page[2][index]] = page[2][index + 1] end
  return { cursor = page[1], fields = fields }
end)
