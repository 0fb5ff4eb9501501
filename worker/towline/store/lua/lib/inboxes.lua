-- Jobs that one worker must run. An inbox is named after the worker's home, which outlives its job process.
local keys = require("keys")
local call = require("call")
local lists = require("lists")
local jobs = require("jobs")
local chores = require("chores")
local queues = require("queues")

local inboxes = {}

local CHECKED_EVERY = 15000

-- The homes of the live workers, each with what its worker last said of itself.
function inboxes.homes()
  local homes = {}
  for _, worker in ipairs(redis.call("ZRANGEBYSCORE", keys.workers, call.now, "+inf")) do
    local info = cjson.decode(cjson.decode(redis.call("GET", keys.worker(worker))).info)
    if info.home ~= "" then homes[info.home] = info end
  end
  return homes
end

function inboxes.push(job)
  local home = job.notes.only
  redis.call("RPUSH", keys.inbox(home), job.entry)
  redis.call("RPUSH", keys.knock(home), 1)
  redis.call("PEXPIRE", keys.knock(home), 1000)
  chores.schedule_by("inbox", home, call.now + CHECKED_EVERY)
end

function inboxes.empty_into(haul, home)
  local reader = lists.reader(keys.inbox(home))
  while haul.room > 0 do
    local entry = reader:next(haul.room)
    if not entry then break end
    local job = jobs.parse(entry)
    if queues.is_stopped(job.queue) then
      reader:leave(nil)
      break
    end
    haul:add(entry, job.queue, job)
    haul:store(job.queue)
  end
  reader:commit()
end

-- Skips the jobs of a worker that is gone.
function inboxes.check(home, budget)
  local settle, gone = require("settle"), not inboxes.homes()[home]
  while true do
    local entry = redis.call("LINDEX", keys.inbox(home), 0)
    if not entry then return end
    if not gone then return chores.schedule("inbox", home, call.now + CHECKED_EVERY) end
    if budget:spent() then return chores.schedule("inbox", home) end
    settle.job(jobs.parse(entry), settle.SKIPPED)
    redis.call("LPOP", keys.inbox(home))
    budget:spend_on_group()
  end
end

return inboxes
