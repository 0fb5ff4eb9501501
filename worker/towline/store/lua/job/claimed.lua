-- Finds a job among the workers' claims.
local claimed = {}

-- Returns the worker and the entry, or nil.
function claimed.find(id)
  for _, worker in ipairs(redis.call("ZRANGE", keys.workers, 0, -1)) do
    local text = redis.call("HGET", keys.claims(worker), id)
    if text then return worker, text end
  end
end

return claimed
