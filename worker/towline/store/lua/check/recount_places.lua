#!lua flags=allow-oom
-- Counts the places that claims hold under the named limits, in one step. With `repair`, corrects them.
local jobs = require("core.jobs")
local script = require("core.script")
local limits = require("limit.limits")
local lines = require("limit.lines")

local MOST_READ = 3000

-- Returns nil if there are too many claims for one call.
local function count_places()
  local counted, read = {}, 0
  for _, worker in ipairs(redis.call("ZRANGE", keys.workers, 0, -1)) do
    read = read + redis.call("HLEN", keys.claims(worker))
    if read > MOST_READ then return nil end
    for _, id in ipairs(redis.call("HKEYS", keys.claims(worker))) do
      for _, limit in ipairs(limits.parse(jobs.parse(redis.call("HGET", keys.claims(worker), id)).headers.limits or "")) do
        if limit.letter == "c" then counted[limit.name] = (counted[limit.name] or 0) + 1 end
      end
    end
  end
  return counted
end

return script.once(function(request)
  local counted, wrong = count_places(), {}
  if not counted then return { too_many = true, wrong = wrong } end
  for _, name in ipairs(request.names) do counted[name] = counted[name] or 0 end
  for name, found in pairs(counted) do
    local state = lines.state(name)
    wrong[name] = state.held ~= found and { stored = state.held, counted = found } or nil
    if wrong[name] and request.repair then
      state.held = found
      lines.save(name, state)
      lines.open_all(name)
    end
  end
  return { wrong = wrong }
end)
