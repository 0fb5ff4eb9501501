#!lua flags=no-writes
-- Answer: worker id -> its last heartbeat, how long ago that was, and how many claims it holds.
local keys = require("keys")
local call = require("call")

return call.read(function()
  local found, scored = {}, redis.call("ZRANGE", keys.workers, 0, -1, "WITHSCORES")
  for index = 1, #scored, 2 do
    local id = scored[index]
    local worker = cjson.decode(redis.call("GET", keys.worker(id)))
    worker.silent_for = call.now - (scored[index + 1] - worker.retry_after)
    worker.claims = redis.call("HLEN", keys.claims(id))
    worker.running = nil
    found[id] = worker
  end
  return cjson.encode(found)
end)
