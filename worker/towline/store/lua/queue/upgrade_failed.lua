#!lua flags=allow-oom
-- Moves some failed jobs out of format 1, so that they can be read.
local Budget = require("core.budget")
local script = require("core.script")
local failures = require("queue.failures")

return script.write(function()
  local budget = Budget.new()
  for _, queue in ipairs(redis.call("SMEMBERS", keys.queues)) do
    if not failures.upgrade_some(queue, budget) then return {} end
  end
  redis.call("UNLINK", keys.format1_failures)
  return {}
end)
