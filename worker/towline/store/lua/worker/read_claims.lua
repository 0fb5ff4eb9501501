#!lua flags=no-writes
-- For how long a worker's jobs have run. It attaches the start of some of the entries that the worker holds.
local call = require("core.call")
local jobs = require("core.jobs")
local script = require("core.script")

return script.read(function(request)
  local some = redis.call("HRANDFIELD", keys.claims(request.worker), request.most, "WITHVALUES")
  call.attachments = {}
  for index = 2, #some, 2 do
    local job = jobs.parse(some[index])
    local payload = job.headers.payload and redis.call("GETRANGE", keys.payload(job.id), 0, request.bytes)
    call.attachments[index / 2] = string.sub(job.entry, 1, job.body_at + request.bytes) .. (payload or "")
  end
  return { running = cjson.decode(redis.call("GET", keys.worker(request.worker)) or "{}").running }
end)
