-- Entries, as towline/wire.py describes them: since, id, group, queue, notes, job, arguments.
local jobs = {}

local HEADER = "^(%d*)\t([%w.-]+)\t([%w.]*)\t([^\t]+)\t([^\t]*)\t()[^\t]+\t"
local LONGEST_ID = 88
local NO_NOTES = {}

-- Returns nil for a garbled entry. Treat `notes` as read-only: change them with `rewrite`.
function jobs.parse(entry)
  local since, id, group, queue, notes, body_at = string.match(entry, HEADER)
  if not id or #id > LONGEST_ID then return nil end
  notes = notes == "" and NO_NOTES or require("notes").decode(notes)
  return notes and {
    entry = entry, since = since, id = id, group = group, queue = queue, notes = notes, body_at = body_at,
  }
end

-- Lays `changes` over the job's notes, where `false` removes one, and writes its entry anew.
function jobs.rewrite(job, changes)
  local notes = {}
  for name, value in pairs(job.notes) do notes[name] = value end
  for name, value in pairs(changes) do notes[name] = value or nil end
  local header = table.concat(
    { job.since, job.id, job.group, job.queue, next(notes) and cjson.encode(notes) or "", "" }, "\t")
  job.entry, job.body_at, job.notes = header .. string.sub(job.entry, job.body_at), #header + 1, notes
  return job
end

-- The job as if it had never run.
function jobs.renew(job, now)
  job.since = now
  return jobs.rewrite(job, {
    tries = false, tried_at = false, crashes = false, unknown_since = false, verdict = false,
    parked = false, turns = false, only = false, stack = false, failed = false, traceback = false,
  })
end

function jobs.name(job) return string.match(job.entry, "^[^\t]+", job.body_at) end

function jobs.is_member(job) return job.group ~= "" and not job.notes.role end

-- When a job that has not run yet may start, or nil for now. The extra millisecond covers the clock's rounding.
function jobs.first_due(job, now)
  local due = job.notes.at or job.notes.delay and now + job.notes.delay + 1
  return due and due > now and due or nil
end

-- A well-formed job that carries garbled bytes, so that it fails like any other and nothing is lost.
function jobs.wrap_garbled(bytes, queue, now, position)
  local id = "garbled." .. string.sub(redis.sha1hex(now .. position .. bytes), 1, 20)
  return jobs.parse(table.concat({ now, id, "", queue, '{"verdict":"Garbled"}', "?", bytes }, "\t"))
end

return jobs
