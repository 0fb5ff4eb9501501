#!lua flags=allow-oom
-- Counts the claims of each queue in one step, since they never stand still. With `repair`, corrects them.
local entry = require("core.entry")
local script = require("core.script")
local queues = require("queue.queues")

local MOST_READ = 10000

-- Returns nil if there are too many for one call.
local function count_claims()
  local counted, read = {}, 0
  for _, worker in ipairs(redis.call("ZRANGE", keys.workers, 0, -1)) do
    local served = cjson.decode(cjson.decode(redis.call("GET", keys.worker(worker))).info).queues
    local key = keys.claims(worker)
    local held = redis.call("HLEN", key)
    if #served == 1 then
      counted[served[1]] = (counted[served[1]] or 0) + held
    else
      read = read + held
      if read > MOST_READ then return nil end
      for _, id in ipairs(redis.call("HKEYS", key)) do
        local _, _, _, queue = entry.split(redis.call("HGET", key, id))
        counted[queue] = (counted[queue] or 0) + 1
      end
    end
  end
  return counted
end

return script.once(function(request)
  local counted, wrong = count_claims(), {}
  if not counted then return { too_many = true, wrong = wrong } end
  for _, name in ipairs(redis.call("SMEMBERS", keys.queues)) do
    local stored, found = queues.get(name).claimed, counted[name] or 0
    if stored ~= found then
      wrong[name] = { stored = stored, counted = found }
      if request.repair then queues.edit(name).claimed = found end
    end
  end
  return { wrong = wrong }
end)
