-- Jobs that one worker must run. An inbox is named after the worker's instance id, which outlives its job
-- processes.
local call = require("core.call")
local tasks = require("core.tasks")

local inboxes = {}

local CHECKED_EVERY = 15000

-- The live worker instances, each with the set of queues that it takes jobs from.
function inboxes.instances()
  local instances = {}
  for _, worker in ipairs(redis.call("ZRANGEBYSCORE", keys.workers, call.now, "+inf")) do
    local info = cjson.decode(cjson.decode(redis.call("GET", keys.worker(worker))).info)
    if info.instance and info.instance ~= "" then
      instances[info.instance] = instances[info.instance] or {}
      for _, queue in ipairs(info.taking_jobs and info.queues or {}) do instances[info.instance][queue] = true end
    end
  end
  return instances
end

function inboxes.check_later(instance) tasks.schedule_by("inbox", instance, call.now + CHECKED_EVERY) end

function inboxes.push(job)
  local instance = job.headers.instance
  redis.call("RPUSH", keys.inbox(instance), job.entry)
  redis.call("RPUSH", keys.wake_instance(instance), 1)
  redis.call("PEXPIRE", keys.wake_instance(instance), 1000)
  inboxes.check_later(instance)
end

return inboxes
