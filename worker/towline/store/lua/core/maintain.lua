#!lua flags=allow-oom
-- Does the maintenance tasks that are due, as many as one call may.
local call = require("core.call")
local Budget = require("core.budget")
local errors = require("core.errors")
local jobs = require("core.jobs")
local lists = require("core.lists")
local script = require("core.script")
local tasks = require("core.tasks")
local groups = require("group.groups")
local lanes = require("group.lanes")
local members = require("group.members")
local progress = require("group.progress")
local retention = require("group.retention")
local failures = require("queue.failures")
local listing = require("queue.listing")
local queues = require("queue.queues")
local settle = require("queue.settle")
local inboxes = require("worker.inboxes")

local PUT_OFF_FOR = 5000

local budget = Budget.new()
local handlers = {}

function handlers.advance(id)
  if groups.get(id) then groups.touch(groups.get(id)) end
end

function handlers.deadline(id)
  local group = groups.get(id)
  if group and groups.is_open(group) then
    members.fail_group(group, "DeadlineExceeded", "It did not finish within its deadline. Retry it to run what was skipped.")
  end
end

function handlers.abandon(subject)
  local id, token = string.match(subject, "^(%S+) (%S+)$")
  local group = groups.get(id)
  if not (group and group.fills[token]) then return end
  group.fills[token], groups.root(group).abandoned = nil, true
  if group.state == "filling" then members.start(group) end
  members.fail_group(group, "Abandoned", "Its producer went silent for 60 s while adding jobs. Enqueue it again.")
end

function handlers.purge(id)
  if groups.get(id) then retention.purge(groups.get(id), budget) end
end

function handlers.strip(id)
  if groups.get(id) then retention.strip(groups.get(id), budget) end
end

function handlers.sift(queue)
  require("job.sifting").step(queue)
  if queues.get(queue).sifting then tasks.schedule("sift", queue) end
  budget.left = 0
end

function handlers.expire(list) require("memory.eviction").expire(list, budget) end

-- Workers drop void tickets as they claim. This is for a queue that no worker serves.
function handlers.void_tickets(queue)
  local used = lists.walk(keys.ready(queue), function() return budget:spent() and 0 or 1 end, function(item)
    local ticket = lanes.parse_ticket(item)
    if not (ticket and lanes.is_void(ticket)) then return item end
    budget:spend_on_group()
  end)
  lists.trim(keys.ready(queue), used)
  queues.count(queue, "tickets", -used)
  if budget:spent() then tasks.schedule("void_tickets", queue) end
end

-- Format 1 named it so, for a lock whose TTL ran out while jobs waited.
function handlers.lock_ceiling(name)
  if require("limit.waiting").upgrade(name) then tasks.schedule("lock_ceiling", name) end
end

-- Skips the jobs of a worker that is gone.
function handlers.inbox(instance)
  local key = keys.inbox(instance)
  if inboxes.instances()[instance] then
    if redis.call("EXISTS", key) == 1 then inboxes.check_later(instance) end
    return
  end
  lists.trim(key, lists.walk(key, function() return budget:spent() and 0 or 1 end, function(text)
    settle.job(jobs.parse(text), settle.SKIPPED)
    budget:spend_on_group()
  end))
  if budget:spent() then tasks.schedule("inbox", instance) end
end

function handlers.expire_failures(queue) failures.expire(queue, budget) end

function handlers.prune(queue) listing.prune(queue, queues.get(queue)) end

return script.write(function()
  local done = 0
  if not call.has_room then require("memory.pressure").review(0) end
  while not budget:spent() do
    local task = tasks.next_due()
    if not task then break end
    local kind, subject = string.match(task, "^(%S*) ?(.*)$")
    local handler = handlers[kind]
    redis.call("ZREM", keys.tasks, task)
    -- One of an unknown kind is for a newer release, which gets its turn meanwhile.
    if handler and errors.guard(function() handler(subject) end) then
      done = done + 1
    else
      redis.call("ZADD", keys.tasks, call.now + PUT_OFF_FOR, task)
    end
    budget:spend_on_group()
  end
  progress.advance()
  return { done = done, maintenance_due = tasks.next_due() ~= nil  }
end)
