#!lua flags=no-writes
-- Looks at one failed job, or at a page of a queue's, newest first. For each match it attaches its record,
-- when it failed and its traceback; or if brief, its id, its outermost group and its role as a callback.
local call = require("core.call")
local Budget = require("core.budget")
local jobs = require("core.jobs")
local script = require("core.script")
local groups = require("group.groups")
local failures = require("queue.failures")

local function is_within(job, wanted)
  for each in groups.lineage(groups.get(job.group)) do
    if each.id == wanted or each.name == wanted then return true end
  end
  return job.group == wanted
end

local function matches(job, request)
  if request.job and jobs.name(job) ~= request.job then return false end
  return not request.group or is_within(job, request.group)
end

local function row(job, request, budget)
  if request.brief then
    local group = groups.get(job.group)
    return { job.id, group and groups.root(group).id or "", job.headers.role or "" }
  end
  local traceback = redis.call("HGET", keys.tracebacks, job.id)
  if traceback then budget:spend_on(traceback) end
  return { redis.call("HGET", keys.failures, job.id), redis.call("ZSCORE", keys.failed(job.queue), job.id), traceback }
end

return script.read(function(request)
  local ids = request.id and { request.id }
    or redis.call("ZREVRANGE", keys.failed(request.queue), request.offset, request.offset + request.count - 1)
  local seen, budget = 0, Budget.new()
  call.attachments = {}
  while seen < #ids and not budget:spent() do
    seen = seen + 1
    local job = failures.find(ids[seen])
    if job then
      budget:spend_on(job.entry)
      if matches(job, request) then table.insert(call.attachments, row(job, request, budget)) end
    end
  end
  return { seen = seen }
end)
