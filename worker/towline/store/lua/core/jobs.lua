-- An entry as a table, with its headers decoded.
local entry = require("core.entry")

local jobs = {}

local types = {} -- of the headers that this call has met, and false for one that this release does not know
local decoded = { [""] = {} } -- by their text, since the jobs of one call often have the same headers

local function type_of(name)
  if types[name] == nil then
    local _, stop = string.find(constants.HEADER_TYPES, " " .. name .. "=", 1, true)
    types[name] = stop and not string.find(name, " ", 1, true) and string.sub(constants.HEADER_TYPES, stop + 1, stop + 6) or false
  end
  return types[name]
end

-- Returns nil for garbled headers. One that this release does not know is kept, whatever it holds.
local function decode(text)
  if string.sub(text, 1, 2) ~= '{"' then return nil end
  local ok, headers = pcall(cjson.decode, text)
  if not ok then return nil end
  local upgraded = false
  for name in pairs(headers) do
    if not (types[name] or type_of(name)) then
      upgraded = require("core.format1").upgrade("headers", headers)
      break
    end
  end
  for name, value in pairs(headers) do
    local wanted = types[name] or type_of(name)
    if wanted and type(value) ~= wanted then return nil end
    if wanted == "number" and not (value >= (name == "priority" and -100 or 0) and value < 1e15) then return nil end
  end
  if headers.priority and (headers.priority > 100 or headers.priority % 1 ~= 0) then return nil end
  if not upgraded then decoded[text] = headers end
  return headers, upgraded
end

-- Returns nil for a garbled entry. Change `headers` only with `rewrite`.
function jobs.parse(text) return jobs.from_parts(text, entry.split(text)) end

function jobs.from_parts(text, since, id, group, queue, encoded, body_at)
  if not id or #id > constants.LONGEST_ID then return nil end
  local headers, upgraded = decoded[encoded], false
  if not headers then
    headers, upgraded = decode(encoded)
  end
  return headers and {
    entry = text, since = since, id = id, group = group, queue = queue, headers = headers, body_at = body_at,
    upgraded = upgraded,
  }
end

-- For an entry that lay in no queue, so that nothing vouches for the one that it names.
function jobs.parse_routed(text)
  local job = jobs.parse(text)
  return job and #job.queue <= 253 and string.find(job.queue, "^%w[%w._-]*$") and job or nil
end

-- Lays `changes` over the job's headers, where `false` removes one, and writes its entry anew.
function jobs.rewrite(job, changes)
  local headers = {}
  for name, value in pairs(job.headers) do headers[name] = value end
  for name, value in pairs(changes) do headers[name] = value or nil end
  local head = job.since .. "\t" .. job.id .. "\t" .. job.group .. "\t" .. job.queue .. "\t"
    .. (next(headers) and cjson.encode(headers) or "") .. "\t"
  job.entry, job.body_at, job.headers = head .. string.sub(job.entry, job.body_at), #head + 1, headers
  return job
end

-- The job as if it had never run.
function jobs.renew(job, now)
  local changes = {}
  for _, name in ipairs(constants.ATTEMPT_HEADERS) do changes[name] = false end
  job.since = now
  return jobs.rewrite(job, changes)
end

function jobs.name(job) return string.match(job.entry, "^[^\t]+", job.body_at) end

function jobs.is_member(job) return job.group ~= "" and not job.headers.role end

-- When a job that has not run yet may start, or nil for now. The extra millisecond covers the clock's rounding.
function jobs.first_due(job, now)
  local due = job.headers.at or job.headers.delay and now + job.headers.delay + 1
  return due and due > now and due or nil
end

-- When it is too late for the job to start, or nil.
function jobs.deadline(job)
  local headers = job.headers
  if headers.expires and not (headers.begun or headers.tries) then
    return math.min((tonumber(job.since) or math.huge) + headers.expires, headers.deadline or math.huge)
  end
  return headers.deadline
end

-- For headers that list limits, with spaces between. An empty list is false.
function jobs.without_limit(list, name)
  local others = {}
  for each in string.gmatch(list or "", "%S+") do
    if string.match(each, "^[^*]*") ~= name then others[#others + 1] = each end
  end
  return #others > 0 and table.concat(others, " ")
end

function jobs.with_limit(list, limit)
  local others = jobs.without_limit(list, string.match(limit, "^[^*]*"))
  return others and others .. " " .. limit or limit
end

-- A well-formed job that carries garbled bytes, so that it fails like any other and nothing is lost.
function jobs.wrap_garbled(bytes, queue, now, position)
  local id = "garbled." .. string.sub(redis.sha1hex(now .. position .. bytes), 1, 20)
  return jobs.parse(table.concat({ now, id, "", queue, '{"cause":"Garbled"}', "?", bytes }, "\t"))
end

return jobs
