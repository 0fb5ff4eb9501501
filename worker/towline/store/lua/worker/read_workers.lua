#!lua flags=no-writes
-- Each worker's last heartbeat, how long ago that was, and how many claims it holds.
local call = require("core.call")
local script = require("core.script")

return script.read(function()
  local found, scored = {}, redis.call("ZRANGE", keys.workers, 0, -1, "WITHSCORES")
  for index = 1, #scored, 2 do
    local id = scored[index]
    local worker = cjson.decode(redis.call("GET", keys.worker(id)))
    found[id] = {
      info = worker.info,
      retry_after = worker.retry_after,
      silent_for = call.now - (scored[index + 1] - worker.retry_after),
      claims = redis.call("HLEN", keys.claims(id)),
    }
  end
  return { workers = found }
end)
