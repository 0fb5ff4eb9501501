#!lua flags=allow-oom
-- Does due chores, as many as one call may. Answer: chores_due.
local keys = require("keys")
local call = require("call")
local Budget = require("budget")
local lists = require("lists")
local chores = require("chores")
local queues = require("queues")
local groups = require("groups")
local lanes = require("lanes")
local failures = require("failures")
local members = require("members")
local holders = require("holders")
local locks = require("locks")
local progress = require("progress")

local budget = Budget.new()
local handlers = {}

-- Cancels a group for a fault that is no job's own.
local function fail(group, reason, error)
  local failure = cjson.encode({ id = group.id, job = "", queue = "", arguments = "", reason = reason, error = error })
  members.report(group, failure)
  members.catch(group, failure)
  members.halt(group, reason)
  groups.touch(group)
end

function handlers.advance(id)
  if groups.get(id) then groups.touch(groups.get(id)) end
end

function handlers.deadline(id)
  local group = groups.get(id)
  if group and groups.is_open(group) then
    fail(group, "DeadlineExceeded", "It did not finish within its deadline. Retry it to run what was skipped.")
  end
end

function handlers.abandon(subject)
  local id, token = string.match(subject, "^(%S+) (%S+)$")
  local group = groups.get(id)
  if not (group and group.fills[token]) then return end
  group.fills[token], groups.root(group).abandoned = nil, true
  if group.state == "filling" then progress.start(group) end
  fail(group, "Abandoned", "Its producer went silent for 60 s while adding jobs. Enqueue it again.")
end

function handlers.purge(id)
  local root = groups.get(id)
  if not root then return end
  root.state = "purging"
  lanes.discharge(root)
  while not budget:spent() do
    local nested = groups.get(redis.call("LPOP", keys.family(id)))
    if not nested then return groups.delete(root) end
    groups.delete(nested)
    budget:spend_on_group()
  end
  chores.schedule("purge", id)
end

-- Workers drop void tickets as they claim. This is for a queue that no worker serves.
function handlers.void_tickets(queue)
  local reader = lists.reader(keys.ready(queue))
  while true do
    local item = reader:next(1)
    if not item then break end
    local ticket = lanes.parse_ticket(item)
    local void = ticket and lanes.is_void(ticket)
    if not void or budget:spent() then
      if void then chores.schedule("void_tickets", queue) end
      reader:leave(nil)
      break
    end
    queues.count(queue, "tickets", -1)
    budget:spend_on_group()
  end
  reader:commit()
end

function handlers.lock_ceiling(name)
  local holder = holders.live(name)
  if holder then locks.watch_ceiling(name, holder) else locks.pass_on(name) end
end

function handlers.inbox(home) require("inboxes").check(home, budget) end

function handlers.expire_failures(queue) failures.expire(queue, budget) end

return call.write(function()
  while not budget:spent() do
    local kind, subject = chores.next_due()
    if not kind then break end
    chores.drop(kind, subject)
    handlers[kind](subject)
    budget:spend_on_group()
  end
  progress.save()
  return cjson.encode({ chores_due = chores.next_due() ~= nil })
end)
