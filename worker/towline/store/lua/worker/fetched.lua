-- The jobs that this call claims for a worker.
local call = require("core.call")
local entry = require("core.entry")
local claims = require("worker.claims")

local fetched = {
  room = call.request.wanted,
  budget = constants.BUDGET,
  share = math.ceil(call.request.wanted / 4), -- the most that one ticket gives in one turn
  ids = {},
  entries = {},
  groups = false, -- the set of groups that they belong to, if any
  early = false, -- the ids of claims that are not due yet, if any
  has_turns = false, -- a ticket has moved to the turns during this call
  from_lines = false,
}

local unstored = {}
local harmless = { [""] = true } -- headers, as text, that need no screening

function fetched.wanted() return fetched.budget > 0 and fetched.room or 0 end

-- `in_group` is the group in whose lane the entry lay. Text that is no entry is claimed as a garbled job,
-- unless `may_be_ticket`. `job` is the text, parsed, if the caller has no more use for that.
-- Returns whether it was a job, which may have been parked and not claimed.
function fetched.add(text, queue, in_group, may_be_ticket, job)
  local _, id, group, own_queue, headers, is_early
  if not job then
    _, id, group, own_queue, headers = entry.split(text)
  end
  if may_be_ticket and not id then return false end
  if headers and harmless[headers] == nil and entry.only_keeps(headers) then harmless[headers] = true end
  if not harmless[headers] or own_queue ~= queue or group ~= (in_group or "") or #id > constants.LONGEST_ID then
    local before = text
    text, id, group, is_early = require("worker.screening").screen(fetched, job or text, queue, in_group)
    if not text then return true end
    if headers and text == before and harmless[headers] == nil then harmless[headers] = require("worker.screening").ignores(headers) end
  end
  unstored[#unstored + 1] = id
  unstored[#unstored + 1] = text
  fetched.budget = fetched.budget - math.max(1, #text / constants.BYTES_PER_UNIT)
  if is_early then return true end
  local count = #fetched.ids + 1
  fetched.ids[count], fetched.entries[count], fetched.room = id, text, fetched.room - 1
  if group ~= "" then
    fetched.groups = fetched.groups or {}
    fetched.groups[group] = true
  end
  return true
end

-- Writes what has been added as the worker's claims. Only then may it leave the place where it waited.
function fetched.store(queue)
  if #unstored == 0 then return end
  claims.count(queue, redis.call("HSET", keys.claims(call.request.worker), unpack(unstored)))
  unstored = {}
end

return fetched
