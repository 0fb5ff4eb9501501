-- Merges the calls of a debounced job. The one that waits is delayed, and keeps its id through later calls.
-- Its header says "name wait max_wait", and goes once it is due.
local call = require("core.call")
local jobs = require("core.jobs")
local queues = require("queue.queues")

local debounce = {}

function debounce.name_of(job) return string.match(job.headers.debounce, "^%S*") end

-- The job that waits under this name, with the time of its first call and the id of its last, or nil.
function debounce.find(name)
  local first, last_call, text = string.match(redis.call("HGET", keys.debounced, name) or "", "^(%d+) (%S+) (.*)$")
  local job = first and jobs.parse(text)
  if not job then return nil end
  job.first, job.last_call = first, last_call
  return job
end

-- Lets `job` take the place of `waiting`, if there is one. A new one has the id `first_id`.
function debounce.put(job, waiting, first_id)
  local name, wait, max_wait = string.match(job.headers.debounce, "^(%S*) (%d+) (%d+)$")
  local first, last_call = waiting and waiting.first or call.now_text, job.id
  -- Whoever holds the id may be waiting for its result.
  if waiting and waiting.headers.keep and not job.headers.keep then jobs.rewrite(job, { keep = waiting.headers.keep }) end
  job.id = waiting and waiting.id or first_id or job.id
  if waiting and waiting.headers.payload then require("queue.payloads").drop(waiting) end
  if job.headers.payload and job.id ~= last_call then redis.call("RENAME", keys.payload(last_call), keys.payload(job.id)) end
  if waiting then redis.call("ZREM", keys.delayed(waiting.queue), waiting.entry) end
  local due = string.format("%d", math.min(call.now + wait + 1, first + max_wait))
  local text = due .. "\t" .. job.id .. string.match(job.entry, "^[^\t]*\t[^\t]*(.*)$")
  queues.open(job.queue)
  redis.call("ZADD", keys.delayed(job.queue), due, text)
  redis.call("HSET", keys.debounced, name, first .. " " .. last_call .. " " .. text)
  if job.headers.keep then require("job.records").note(jobs.parse(text), "delayed") end
  if not waiting then queues.wake(job.queue) end -- so that an idle worker shortens its wait
end

return debounce
