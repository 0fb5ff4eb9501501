#!lua flags=no-writes
-- Request: worker, most. Reply: its last heartbeat, and the starts of some of the entries that it holds.
local keys = require("keys")
local call = require("call")
local jobs = require("jobs")

local SHOWN_BYTES = 2500 -- 500 characters of any width, after the job's name

return call.read(function(request)
  local some, entries = redis.call("HRANDFIELD", keys.claims(request.worker), request.most, "WITHVALUES"), {}
  for index = 2, #some, 2 do
    entries[index / 2] = string.sub(some[index], 1, jobs.parse(some[index]).body_at + SHOWN_BYTES)
  end
  return { redis.call("GET", keys.worker(request.worker)) or "{}", entries }
end)
