-- Where a job waits between attempts. A member goes back to its lane, and is indexed while it rests in a
-- zset, so that a cancel can find it.
local keys = require("keys")
local call = require("call")
local lists = require("lists")
local jobs = require("jobs")
local queues = require("queues")
local groups = require("groups")
local lanes = require("lanes")

local places = {}

function places.group_of(job) return jobs.is_member(job) and groups.get(job.group) or nil end

function places.rest(job, key, score)
  redis.call("ZADD", key, score, job.entry)
  local group = places.group_of(job)
  if group then group.resting = group.resting + redis.call("SADD", keys.resting(group.id), key .. "\t" .. job.entry) end
end

-- Undoes `rest`, for the job as it was stored.
function places.rouse(job, key)
  redis.call("ZREM", key, job.entry)
  queues.count(job.queue, "parked", job.notes.parked and -1 or 0)
  local group = places.group_of(job)
  if group then group.resting = group.resting - redis.call("SREM", keys.resting(group.id), key .. "\t" .. job.entry) end
end

local function make_ready(job, in_front)
  if job.notes.only then return require("inboxes").push(job) end
  local group = places.group_of(job)
  -- Others may be waiting for its lock. Nor may it lie in a lane, where a cancel would leave the lock held.
  if job.notes.locks or group and job.notes.unique then
    places.rest(job, keys.next(job.queue), call.now)
    return queues.wake(job.queue)
  end
  if group then group.out = group.out - 1 end
  if in_front then
    if group then lanes.push_front(group, job.queue, job.entry) else queues.push_front(job.queue, job.entry) end
  else
    if group then lanes.push(group, job.queue, { job.entry }, 1) else queues.push(job.queue, { job.entry }) end
  end
end

function places.at_front(job) make_ready(job, true) end

function places.at_back(job) make_ready(job, false) end

-- One of the group's resting members, with the zset that holds it.
function places.any_resting(group)
  local key, entry = string.match(redis.call("SRANDMEMBER", keys.resting(group.id)), "^([^\t]+)\t(.*)$")
  return jobs.parse(entry), key
end

function places.delay(job, due)
  job.since = due
  places.rest(jobs.rewrite(job, { delay = false, at = false }), keys.delayed(job.queue), due)
  queues.wake(job.queue) -- so that an idle worker shortens its wait
end

-- Moves the queue's due jobs to its back, in due order. A cancelled group's are left for its own sweep.
function places.promote_due(queue, budget)
  local key, passed = keys.delayed(queue), 0
  repeat
    local page, plain = redis.call("ZRANGEBYSCORE", key, "-inf", call.now, "LIMIT", passed, lists.PAGE), {}
    for _, entry in ipairs(page) do
      budget:spend_on(entry)
      local job = jobs.parse(entry)
      local group = job and places.group_of(job)
      if not group then
        plain[#plain + 1] = entry
      elseif groups.is_halted(group) then
        passed = passed + 1
      else
        places.at_back(job)
        places.rouse(job, key)
      end
    end
    if #plain > 0 then
      queues.push(queue, plain)
      lists.send("ZREM", key, plain)
    end
  until #page < lists.PAGE or budget:spent()
end

-- Milliseconds until the queue's first delayed job is due, or nil.
function places.next_due(queue)
  local due = redis.call("ZRANGE", keys.delayed(queue), 0, 0, "WITHSCORES")[2]
  return due and math.max(0, due - call.now) or nil
end

return places
