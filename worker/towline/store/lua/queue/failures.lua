-- Failed jobs, kept for 30 days in about the memory that they took while they waited.
--
-- They lie in chunks, which are short lists. A chunk starts with the cause of its first failure, as JSON. Each
-- record is a time, what differs from that cause, and the entry. Many small hashes say which chunk has an id.
local call = require("core.call")
local jobs = require("core.jobs")
local tasks = require("core.tasks")
local usage = require("memory.usage")
local queues = require("queue.queues")

local failures = {}

local CHUNK_JOBS, CHUNK_BYTES, CHUNK_SPAN, INDEX_BYTES = 64, 32768, 3600000, 50
local MOST_TRACEBACKS = 1000

local causes, chunks = {}, {}

local function index_of(id)
  local digest = redis.sha1hex(id)
  local bucket = string.sub(digest, 1, 3)
  return keys.failed_index(bucket), string.sub(digest, 4, 15)
end

local function open_chunk(queue, cause, time)
  local chunk = queues.edit(queue).failed_chunk
  if chunk and chunk.jobs < CHUNK_JOBS and chunk.bytes < CHUNK_BYTES and time >= chunk.last and time < chunk.first + CHUNK_SPAN then
    causes[chunk.id] = causes[chunk.id] or cjson.decode(redis.call("LINDEX", keys.failed_chunk(chunk.id), 0))
    return chunk
  end
  chunk = { jobs = 0, bytes = 0, first = time }
  for number = 1000, math.huge do
    chunk.id = call.now_text .. number
    if redis.call("EXISTS", keys.failed_chunk(chunk.id)) == 0 then break end
  end
  redis.call("RPUSH", keys.failed_chunk(chunk.id), cjson.encode(cause))
  tasks.schedule_by("expire_failures", queue, time + constants.FAILED_KEPT_FOR)
  queues.edit(queue).failed_chunk, causes[chunk.id] = chunk, cause
  return chunk
end

local function store(job, failure)
  local time = call.now
  local cause, differences = cjson.decode(failure), {}
  cause.id, cause.job, cause.queue, cause.arguments = nil, nil, nil, nil -- the entry has these
  local chunk = open_chunk(job.queue, cause, time)
  for name in pairs(causes[chunk.id]) do differences[name] = cause[name] == nil and cjson.null or nil end
  for name, value in pairs(cause) do differences[name] = value ~= causes[chunk.id][name] and value or nil end
  local record = call.now_text .. "\t" .. (next(differences) and cjson.encode(differences) or "") .. "\t" .. job.entry
  local key, field = index_of(job.id)
  redis.call("RPUSH", keys.failed_chunk(chunk.id), record)
  redis.call("HSET", key, field, chunk.id)
  if chunk.last ~= time then redis.call("ZADD", keys.failed(job.queue), time, chunk.id) end
  chunk.jobs, chunk.bytes, chunk.last, chunks[chunk.id] = chunk.jobs + 1, chunk.bytes + #record, time, nil
  queues.count(job.queue, "failed", 1)
  usage.add("failed", #record + INDEX_BYTES + (job.headers.payload or 0))
  usage.add("payloads", -(job.headers.payload or 0))
end

function failures.keep(job, failure, traceback)
  store(job, failure)
  if not traceback then return end
  redis.call("HSET", keys.tracebacks, job.id, traceback)
  local list = "tracebacks " .. constants.FAILED_KEPT_FOR .. " " .. job.queue
  local oldest = require("memory.history").add(list, job.id, #traceback + 100, MOST_TRACEBACKS)
  if oldest and oldest ~= job.id then redis.call("HDEL", keys.tracebacks, oldest) end
end

-- A failure that no worker has described.
function failures.describe(id, job, queue, reason, message)
  return cjson.encode({ id = id, job = job, queue = queue, arguments = "", reason = reason, error = message })
end

-- A chunk's jobs, in order and by id. Each has its `record`, its `chunk` and that chunk's `cause`.
function failures.read_chunk(id, budget)
  if not chunks[id] then
    local records = redis.call("LRANGE", keys.failed_chunk(id), 0, -1)
    chunks[id] = {}
    for index = 2, #records do
      local job = jobs.parse(string.match(records[index], "^%d+\t[^\t]*\t(.*)$"))
      job.record, job.chunk, job.cause = records[index], id, records[1]
      chunks[id][index - 1], chunks[id][job.id] = job, job
      if budget then budget:spend_on(job.entry) end
    end
  end
  return chunks[id]
end

-- The failed job with this id, or nil.
function failures.find(id, budget)
  local chunk = redis.call("HGET", index_of(id))
  if chunk then return failures.read_chunk(chunk, budget)[id] end
  return require("queue.format1_failures").find(id)
end

-- For a job that is to run again, and so keeps its payload.
function failures.remove(job)
  local id = job.id
  if not job.chunk then return require("queue.format1_failures").remove(job.queue, id) end
  local key, queue = keys.failed_chunk(job.chunk), queues.edit(job.queue)
  redis.call("LREM", key, 1, job.record)
  redis.call("HDEL", index_of(id))
  redis.call("HDEL", keys.tracebacks, id)
  if redis.call("LLEN", key) == 1 then
    redis.call("DEL", key)
    redis.call("ZREM", keys.failed(job.queue), job.chunk)
    if queue.failed_chunk and queue.failed_chunk.id == job.chunk then queue.failed_chunk = nil end
  end
  queue.failed = queue.failed - 1
  usage.add("failed", -(#job.record + INDEX_BYTES + (job.headers.payload or 0)))
  usage.add("payloads", job.headers.payload or 0)
  chunks[job.chunk][id] = nil
end

function failures.remove_if_failed(id, budget)
  local job = failures.find(id, budget)
  if job then failures.remove(job) end
end

function failures.forget(job)
  failures.remove(job)
  if job.headers.payload then require("queue.payloads").drop(job) end
end

function failures.expire(queue, budget)
  while not budget:spent() do
    local old = redis.call("ZRANGE", keys.format1_failed(queue), 0, 0, "WITHSCORES")
    local oldest = old[1] and old or redis.call("ZRANGE", keys.failed(queue), 0, 0, "WITHSCORES")
    if #oldest == 0 then return end
    local due = oldest[2] + constants.FAILED_KEPT_FOR
    if due > call.now then return tasks.schedule("expire_failures", queue, due) end
    if old[1] then
      require("queue.format1_failures").remove(queue, old[1])
    else
      for _, job in ipairs(failures.read_chunk(oldest[1], budget)) do failures.forget(job) end
      redis.call("ZREM", keys.failed(queue), oldest[1])
    end
    budget:spend_on(queue)
  end
  tasks.schedule("expire_failures", queue)
end

return failures
