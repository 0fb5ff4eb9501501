-- A queue's delayed jobs.
local call = require("core.call")
local Budget = require("core.budget")
local errors = require("core.errors")
local jobs = require("core.jobs")
local lists = require("core.lists")
local queues = require("queue.queues")
local requeue = require("queue.requeue")

local delays = {}

-- Returns whether it left the set. A cancelled group's members are left for that group's own sweep.
local function promote_one(job, key, since)
  local ok, promoted = errors.guard(function()
    if requeue.is_cancelled(job) then return false end
    local due = jobs.parse(job.entry)
    due.since = since or due.since
    if since or job.headers.debounce then jobs.rewrite(due, { debounce = false, debounced = job.headers.debounce and 1 }) end
    requeue.ready(due)
    requeue.undefer(job, key)
    return true
  end)
  return ok and promoted
end

function delays.promote_now(job) return promote_one(job, keys.delayed(job.queue), call.now_text) end

local function is_plain(job)
  local headers = job.headers
  return not (headers.priority or headers.fair_key or headers.debounce or headers.instance or requeue.group_of(job))
end

-- Moves the due jobs to the back of the queue, in due order.
function delays.promote(queue)
  local key, budget, passed = keys.delayed(queue), Budget.new(), 0
  repeat
    local page = redis.call("ZRANGEBYSCORE", key, "-inf", call.now_text, "LIMIT", passed, constants.PAGE)
    local loose = {}
    for _, text in ipairs(page) do
      budget:spend_on(text)
      local job = jobs.parse(text)
      if not job or is_plain(job) then
        loose[#loose + 1] = text
      elseif not promote_one(job, key) then
        passed = passed + 1
      end
    end
    if #loose > 0 then
      queues.push(queue, loose)
      lists.send("ZREM", key, loose)
    end
  until #page < constants.PAGE or budget:spent()
end

-- Milliseconds until the first job is due or a line opens, or nil.
function delays.next_due(queue)
  local due = math.min(
    redis.call("ZRANGE", keys.delayed(queue), 0, 0, "WITHSCORES")[2] or math.huge,
    redis.call("ZRANGE", keys.timers(queue), 0, 0, "WITHSCORES")[2] or math.huge
  )
  return due < math.huge and math.max(0, due - call.now) or nil
end

return delays
