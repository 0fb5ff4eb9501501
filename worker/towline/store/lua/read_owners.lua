#!lua flags=no-writes
-- Request: cursor. Reply: the next cursor, and group ids that alternate with their owners.
local keys = require("keys")
local call = require("call")

return call.read(function(request) return redis.call("HSCAN", keys.owners, request.cursor, "COUNT", 1000) end)
