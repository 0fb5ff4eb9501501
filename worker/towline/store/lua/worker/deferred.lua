-- Claims jobs that wait in a line, and members that wait among the turns.
local call = require("core.call")
local jobs = require("core.jobs")
local limits = require("limit.limits")
local lines = require("limit.lines")
local waiting = require("limit.waiting")
local requeue = require("queue.requeue")
local turns = require("queue.turns")
local fetched = require("worker.fetched")

local deferred = {}

local INBOX_WAIT = 1000

function deferred.take(job, key, queue)
  if requeue.is_cancelled(job) then
    local settle = require("queue.settle")
    settle.job(jobs.parse(job.entry), settle.SKIPPED)
  else
    fetched.add(job.entry, queue)
    fetched.store(queue)
  end
  requeue.undefer(job, key)
  fetched.budget = fetched.budget - constants.GROUP_COST
end

-- Returns when to look at the line again, or nil if it has taken the job.
local function take_head(job, name, key)
  if not (waiting.is_overdue(job) or requeue.is_cancelled(job)) then
    local closed, opens_at = limits.first_closed(job)
    if closed and closed.name == name then return waiting.next_look(job, opens_at) end
  end
  if not job.headers.instance or job.headers.instance == call.request.instance then
    return deferred.take(job, key, job.queue)
  end
  requeue.ready(job) -- for its own worker, which gets a moment to take the place
  requeue.undefer(job, key)
  return call.now + INBOX_WAIT
end

function deferred.take_turn(ticket, score, queue)
  local name, before = string.sub(ticket, 2), #fetched.ids
  local key = keys.line(queue, name)
  repeat
    local head = redis.call("ZRANGE", key, 0, 0, "WITHSCORES")
    if not head[1] then return lines.close(name, queue) end
    if turns.priority_of(head[2]) < turns.priority_of(score) then
      lines.close(name, queue)
      return lines.open(name, queue)
    end
    local look_at = take_head(jobs.parse(head[1]), name, key)
    if look_at then
      lines.close(name, queue)
      fetched.budget = fetched.budget - constants.GROUP_COST
      return lines.open_at(name, queue, math.max(look_at, call.now + 1))
    end
  until fetched.wanted() == 0 or #fetched.ids - before >= fetched.share
  redis.call("ZADD", keys.turns(queue), "XX", score + turns.ROUND * (#fetched.ids - before), ticket)
end

return deferred
