#!lua flags=allow-oom
-- Renews a worker's claims, and gives back those of one worker that has gone silent.
-- Request: worker, info, running, retry_after, interval (between its heartbeats), joining.
-- Answer: lost, if it was itself taken for dead; or now, and the times of the last interrupt and restart.
local keys = require("keys")
local call = require("call")
local progress = require("progress")
local workers = require("workers")

-- After a gap in which nobody was heard, silence says more about Redis than about any worker.
local function heard_without_gap_since(longest_gap)
  local pulse = redis.call("HMGET", keys.pulse, "last", "since")
  local since = pulse[1] and math.abs(call.now - pulse[1]) <= longest_gap and tonumber(pulse[2]) or call.now
  redis.call("HSET", keys.pulse, "last", call.now, "since", since)
  return since
end

return call.write(function(request)
  local worker = request.worker
  if not (request.joining or workers.is_known(worker)) then return cjson.encode({ lost = true }) end
  local said = { info = request.info, retry_after = request.retry_after, running = request.running }
  redis.call("SET", keys.worker(worker), cjson.encode(said))
  redis.call("ZADD", keys.workers, call.now + request.retry_after, worker)
  workers.reap_one(heard_without_gap_since(2 * request.interval))
  progress.save()
  local signals = redis.call("HMGET", keys.signals, "interrupt", "restart")
  return cjson.encode({ now = call.exactly_now(), interrupt = signals[1] or nil, restart = signals[2] or nil })
end)
