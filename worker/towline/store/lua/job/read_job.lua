#!lua flags=no-writes
-- Looks for a job where that takes no search. It says where it is, and attaches its record or its entry.
local call = require("core.call")
local script = require("core.script")
local claimed = require("job.claimed")
local records = require("job.records")

return script.read(function(request)
  local id, reply = request.id, { now = call.now, place = "ended" }
  local text = records.of_ended(id)
  if not text then
    local worker
    worker, text = claimed.find(id)
    if worker then
      local said = cjson.decode(redis.call("GET", keys.worker(worker)))
      reply.place, reply.pod = "claims", cjson.decode(said.info).pod
      reply.details, reply.running_for = redis.call("HGET", keys.progress(worker), id) or nil, (said.running or {})[id]
    end
  end
  if not text then
    reply.place, text = "records", redis.call("HGET", keys.records, id)
  end
  call.attachments = { text or nil }
  return text and reply or { now = call.now, place = "elsewhere" }
end)
