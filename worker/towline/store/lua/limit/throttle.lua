#!lua flags=allow-oom
-- Admits a job if fewer than `limit` were admitted in the last `per` milliseconds.
local call = require("core.call")
local script = require("core.script")

return script.once(function(request)
  local admissions, line = keys.admissions(request.name), keys.turns(request.name)
  local limiting = redis.call("LINDEX", admissions, request.limit - 1)
  local free_at = limiting and limiting + request.per + 1 or call.now
  local last_turn = not request.has_turn and tonumber(redis.call("GET", line) or nil)

  if free_at <= call.now and not (last_turn and last_turn > call.now) then
    redis.call("LPUSH", admissions, call.now)
    redis.call("LTRIM", admissions, 0, request.limit - 1)
    redis.call("PEXPIRE", admissions, request.per + 1000)
    return { admitted = true }
  end
  if request.has_turn then return { admitted = false, wait = free_at - call.now } end

  -- Turns are spaced at the allowed rate, so a long line does not wake all at once, and newcomers join it.
  local turn = math.max(free_at, (last_turn or 0) + request.per / request.limit)
  redis.call("SET", line, string.format("%.3f", turn), "PXAT", math.ceil(turn) + 1)
  return { admitted = false, wait = math.ceil(turn - call.now) }
end)
