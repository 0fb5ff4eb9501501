#!lua flags=no-writes
-- Reads a page of one of the hashes that say what each thing belongs to.
-- Request: index (the hash's name), cursor. Reply: the next cursor, and ids that alternate with their owners.
local keys = require("keys")
local call = require("call")

return call.read(function(request)
  return redis.call("HSCAN", keys.prefix .. request.index, request.cursor, "COUNT", 1000)
end)
