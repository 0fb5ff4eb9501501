#!lua
-- Enqueues jobs that belong to no group: all of them, or none if a queue has no room.
-- Request: limit (the producer's max_pending), whole (queue -> jobs in this call and the next), once (a
--   name and a time, for which only the first caller enqueues). Blob: entries.
-- Answer: full or repeated, if refused; duplicates (a line's number -> the job that holds its lock).
local keys = require("keys")
local call = require("call")
local jobs = require("jobs")
local queues = require("queues")
local intake = require("intake")

local ONCE_KEPT_FOR = 25 * 3600000

return call.once(function(request)
  local once = request.once and keys.once(request.once.name .. ":" .. request.once.at)
  if once and redis.call("EXISTS", once) == 1 then return { repeated = true } end

  local new_jobs, duplicates, wanted, since = {}, nil, {}, call.now_text
  for index, line in ipairs(call.split("\n")) do
    local job = jobs.parse(since .. line)
    local holder = intake.holder_before(job)
    if holder then
      duplicates = duplicates or {}
      duplicates[tostring(index)] = holder
    else
      new_jobs[#new_jobs + 1], wanted[job.queue] = job, (wanted[job.queue] or 0) + 1
    end
  end
  local full = request.whole and queues.refusal(request.whole, request.limit) or queues.refusal(wanted, request.limit)
  if not full then intake.write(new_jobs) end
  if once and not full then redis.call("SET", once, 1, "PXAT", math.max(call.now, request.once.at) + ONCE_KEPT_FOR) end
  queues.save()
  return { full = full, duplicates = duplicates }
end)
