#!lua flags=allow-oom
-- Settles what a worker has finished, then claims what comes next.
-- Request: worker, home, number (of this exchange), after (that of the last to move a job), outcomes, queues
--   (in priority order; absent for every queue, oldest first), wanted, watched (groups to check for a cancel).
--   Blob: the ids of jobs that succeeded.
-- Reply: the answer (lost, or now, claimed, lineages, halted, exhausted, next_due and chores_due), then the
--   entries.
local keys = require("keys")
local call = require("call")
local chores = require("chores")
local queues = require("queues")
local groups = require("groups")
local places = require("places")
local settle = require("settle")
local progress = require("progress")
local Haul = require("haul")
local workers = require("workers")
local Budget = require("budget")

local entries

local function settle_all(worker, outcomes)
  settle.claims(worker, call.split(" "), function() return settle.SUCCEEDED end)
  local ids = {}
  for index, outcome in ipairs(outcomes) do ids[index] = outcome.id end
  settle.claims(worker, ids, function(index) return outcomes[index] end)
end

local function every_queue_oldest_first()
  queues.save() -- what was just settled may have filled a queue that was empty
  local names, heads = redis.call("SMEMBERS", keys.queues), {}
  for _, name in ipairs(names) do
    places.promote_due(name, Budget.new())
    heads[name] = string.sub(redis.call("LINDEX", keys.ready(name), 0) or "", 1, 40)
  end
  table.sort(names, function(a, b) return heads[a] < heads[b] end)
  return names
end

local function halted_among(ids)
  local halted = {}
  for _, id in ipairs(ids) do
    if groups.is_halted(groups.get(id)) then halted[#halted + 1] = id end
  end
  return halted
end

local function exchange(request)
  settle_all(request.worker, request.outcomes or {})
  progress.advance()

  local haul, next_due, served = Haul.new(request.worker, request.wanted), nil, {}
  if request.home and redis.call("EXISTS", keys.inbox(request.home)) == 1 then
    require("inboxes").empty_into(haul, request.home)
  end
  for _, queue in ipairs(request.queues or every_queue_oldest_first()) do
    if haul.room == 0 then
      queues.wake(queue) -- this worker may have taken the token that another needed
    elseif not queues.is_stopped(queue) then
      haul:take_from(queue)
      served[#served + 1] = queue
    end
  end
  haul:delay_early()
  progress.save()
  for _, queue in ipairs(haul.room > 0 and served or {}) do
    local due = places.next_due(queue)
    next_due = due and math.min(due, next_due or due) or next_due
  end

  entries = haul.entries
  return {
    interrupt = #entries > 0 and redis.call("HGET", keys.signals, "interrupt") or nil,
    now = call.exactly_now(), claimed = table.concat(haul.ids, " "), lineages = haul:lineages(),
    halted = halted_among(request.watched or {}), exhausted = haul.room > 0 and not haul.more, next_due = next_due,
    chores_due = haul.room > 0 and chores.next_due() ~= nil,
  }
end

local function claimed_before(worker, answer)
  local found = {}
  for id in string.gmatch(cjson.decode(answer).claimed or "", "%S+") do
    found[#found + 1] = redis.call("HGET", keys.claims(worker), id) or nil
  end
  return found
end

-- After a failover or a restart, Redis may lack an exchange that the worker has acted on. Then the two no
-- longer agree on what it holds.
local function has_forgotten(worker, number)
  return number and number > tonumber(string.match(redis.call("GET", keys.exchange(worker)) or "0", "^%d+"))
end

return call.write(function(request)
  if not workers.is_known(request.worker) or has_forgotten(request.worker, request.after) then
    return { cjson.encode({ lost = true }), {} }
  end
  -- Kept without a TTL: a worker repeats its exchange for as long as Redis is away.
  local answer = call.remember(keys.exchange(request.worker), tostring(request.number), nil, exchange)
  return { answer, entries or claimed_before(request.worker, answer) }
end)
