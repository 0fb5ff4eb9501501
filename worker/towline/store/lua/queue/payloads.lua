-- Arguments that are in a key of their own.
local usage = require("memory.usage")

local payloads = {}

function payloads.keep(job)
  redis.call("PERSIST", keys.payload(job.id))
  usage.add("payloads", job.headers.payload)
end

function payloads.drop(job)
  redis.call("UNLINK", keys.payload(job.id))
  usage.add("payloads", -job.headers.payload)
end

return payloads
