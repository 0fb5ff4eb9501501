#!lua flags=no-writes
-- Request: id; or queue, offset and count, to look at a page of its failed jobs, newest first. Then job and
-- group (an id or a name) narrow it, and brief asks for less.
-- Reply: how many it looked at, and a row for each that matches. A row is its record, when it failed and its
-- traceback; if brief, its id, its outermost group and its role as a callback.
local keys = require("keys")
local call = require("call")
local Budget = require("budget")
local jobs = require("jobs")
local groups = require("groups")
local failures = require("failures")

local function group_of(job) return job.group ~= "" and groups.get(job.group) or nil end

local function is_within(job, wanted)
  for each in groups.lineage(group_of(job)) do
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
    local group = group_of(job)
    return { job.id, group and groups.root(group).id or "", job.notes.role or "" }
  end
  local traceback = redis.call("HGET", keys.tracebacks, job.id)
  if traceback then budget:spend_on(traceback) end
  return {
    redis.call("HGET", keys.failures, job.id), redis.call("ZSCORE", keys.failed(job.queue), job.id), traceback,
  }
end

return call.read(function(request)
  local ids = request.id and { request.id }
    or redis.call("ZREVRANGE", keys.failed(request.queue), request.offset, request.offset + request.count - 1)
  local seen, rows, budget = 0, {}, Budget.new()
  while seen < #ids and not budget:spent() do
    seen = seen + 1
    local job = failures.find(ids[seen])
    if job then
      budget:spend_on(job.entry)
      if matches(job, request) then rows[#rows + 1] = row(job, request, budget) end
    end
  end
  return { seen, rows }
end)
