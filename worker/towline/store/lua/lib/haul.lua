-- The jobs that one call claims for a worker.
local keys = require("keys")
local call = require("call")
local Budget = require("budget")
local lists = require("lists")
local jobs = require("jobs")
local queues = require("queues")
local groups = require("groups")
local lanes = require("lanes")
local members = require("members")
local places = require("places")
local settle = require("settle")

local SOLO_CRASHES = 2

local Haul = {}
Haul.__index = Haul

function Haul.new(worker, wanted)
  return setmetatable({
    worker = worker, room = wanted, budget = Budget.new(),
    ids = {}, entries = {}, groups = {}, unstored = {}, early = {},
  }, Haul)
end

function Haul:add(entry, queue, job)
  job = job or jobs.parse(entry)
  if not job or job.queue ~= queue then job = jobs.wrap_garbled(entry, queue, call.now, #self.ids) end
  local unstored, notes = self.unstored, job.notes
  unstored[#unstored + 1] = job.id
  unstored[#unstored + 1] = job.entry
  if (notes.delay or notes.at) and jobs.first_due(job, call.now) then
    self.early[#self.early + 1] = job.id
    self.budget:spend_on_group() -- it is settled in this call too
  else
    self.ids[#self.ids + 1] = job.id
    self.entries[#self.entries + 1] = job.entry
    self.groups[job.group] = true
    self.room = self.room - 1
  end
  self.budget:spend_on(entry)
  -- A job that must run alone ends the haul, so that no worker ever holds two.
  if self.budget.left <= 0 or notes.crashes and notes.crashes >= SOLO_CRASHES then self.room = 0 end
end

function Haul:store(queue)
  if #self.unstored == 0 then return end
  queues.count(queue, "claimed", redis.call("HSET", keys.claims(self.worker), unpack(self.unstored)))
  self.unstored = {}
end

-- Returns what is left of the ticket.
function Haul:redeem(ticket, queue)
  self.budget:spend_on_group()
  if not lanes.is_void(ticket) and groups.is_halted(ticket.group) then members.halt(ticket.group, "Cancelled") end
  local rest = not lanes.is_void(ticket) and lanes.redeem(ticket, queue, self)
  if not rest then queues.count(queue, "tickets", -1) end
  if self.budget:spent() then self.room = 0 end
  return rest
end

-- A cancelled group's are left for its own sweep, which frees their locks.
function Haul:take_lock_holders(queue)
  local key, taken = keys.next(queue), {}
  for _, entry in ipairs(redis.call("ZRANGE", key, 0, lists.PAGE - 1)) do
    local job = jobs.parse(entry)
    if self.room > 0 and not groups.is_halted(places.group_of(job)) then
      self:add(entry, queue, job)
      taken[#taken + 1] = job
    end
  end
  self:store(queue)
  for _, job in ipairs(taken) do places.rouse(job, key) end
  self.more = self.more or #taken == lists.PAGE
end

function Haul:take_from(queue)
  places.promote_due(queue, Budget.new())
  self:take_lock_holders(queue)
  local reader = lists.reader(keys.ready(queue))
  while self.room > 0 do
    local item = reader:next(self.room)
    if not item then break end
    local job = jobs.parse(item)
    local ticket = not job and lanes.parse_ticket(item)
    if ticket then
      local rest = self:redeem(ticket, queue)
      if rest then reader:leave(rest) end
    else
      self:add(item, queue, job)
    end
  end
  self:store(queue)
  reader:commit()
  if self.room == 0 then queues.wake(queue) end -- another worker may take the rest
end

-- A member or a callback starts its delay when its turn comes.
function Haul:delay_early()
  settle.claims(self.worker, self.early, function(_, job)
    return { kind = "deferred", due = jobs.first_due(job, call.now) }
  end)
end

-- For each group in the haul, the nearest batch and chain.
function Haul:lineages()
  local lineages = {}
  for id in pairs(self.groups) do
    if id ~= "" then
      local around = {}
      for group in groups.lineage(groups.get(id)) do
        if group.kind == "batch" and not around.batch then around.batch = group.id end
        if group.kind == "chain" and not around.chain then
          around.chain, around.chain_queue, around.chain_depth = group.id, group.queue, group.depth
        end
      end
      lineages[id] = around
    end
  end
  return lineages
end

return Haul
