-- Every key of a namespace. KEYS[1] is `towline:{NAMESPACE}:format`, and the rest share its prefix and so
-- its hash slot. Each has a fixed name or a TTL, or is reachable from a key with a fixed name.
local prefix = string.sub(KEYS[1], 1, -#"format" - 1)

local function each(kind, part)
  return function(name) return prefix .. kind .. ":" .. name .. part end
end

local function each_of_group(part)
  return function(group, name) return prefix .. "group:" .. group .. part .. name end
end

return {
  format = KEYS[1],                       -- string: the storage format's version
  chores = prefix .. "chores",            -- zset: "kind subject" by due time
  sender = each("sender", ""),            -- string with a TTL: a connection's last call and its answer
  once = each("once", ""),                -- string with a TTL: a name and a time that have been enqueued

  queues = prefix .. "queues",            -- set: the queues that hold anything
  queue = each("queue", ""),              -- JSON: settings and counters
  ready = each("queue", ":ready"),        -- list: entries, and tickets that stand for a group's members
  delayed = each("queue", ":delayed"),    -- zset: entries by due time
  next = each("queue", ":next"),          -- zset: entries that hold a lock, and so go before the ready ones
  wake = each("queue", ":wake"),          -- list: one token, on which idle workers block
  failed = each("queue", ":failed"),      -- zset: job ids by the time that they failed
  failures = prefix .. "failures",        -- hash: job id -> the failure, a newline, the entry
  tracebacks = prefix .. "tracebacks",    -- hash: job id -> text

  locks = prefix .. "locks",              -- hash: lock name -> its holder, as JSON
  waiters = each("waiters", ""),          -- zset: the entries that wait for a lock, in order
  admissions = each("admissions", ""),    -- list with a TTL: when a rate limit last admitted jobs
  turns = each("turns", ""),              -- string with a TTL: the last turn that it gave to a waiting job

  workers = prefix .. "workers",          -- zset: worker ids by the time that their claims lapse
  pulse = prefix .. "pulse",              -- hash: when a heartbeat last came, and since when without a gap
  worker = each("worker", ""),            -- JSON: what it said in its last heartbeat
  claims = each("worker", ":claims"),     -- hash: job id -> entry
  exchange = each("worker", ":exchange"), -- string: its last exchange and the answer
  inbox = each("home", ":inbox"),         -- list: entries that only the worker of this home may run
  knock = each("home", ":wake"),          -- list with a TTL: tokens, on which that worker blocks
  signals = prefix .. "signals",          -- hash: when the last interrupt and the last restart were asked for

  schedules = prefix .. "schedules",      -- hash: schedule id -> the resource that made it
  schedule = each("schedule", ""),        -- JSON: its cursor, its runs and its last outcome
  line = each("schedule", ":line"),       -- list: groups that wait to run one after another

  moving = prefix .. "moving",            -- hash: id -> table, for moved rows that may still be in it
  moved = prefix .. "moved",              -- zset with a TTL: the ids of deleted rows, until no permit covers them

  owners = prefix .. "owners",            -- hash: group id -> the resource that made it
  unfinished = prefix .. "unfinished",    -- hash: id -> kind, for the outermost batches and chains under way
  group = each("group", ""),              -- JSON: a batch's or a chain's settings, state and counters
  lane = each_of_group(":lane:"),         -- list, for each queue: members that may run now
  backlog = each("group", ":backlog"),    -- list: members that wait for their turn
  redo = each("group", ":redo"),          -- list: members that a retry runs again
  resting = each("group", ":resting"),    -- set: members in a zset, as its key, a tab and the entry
  children = each("group", ":children"),  -- set: nested groups that have started and not finished
  family = each("group", ":family"),      -- list: every group nested in an outermost one
  callbacks = each_of_group(":on:"),      -- list, for then, catch and finally: entries
  reported = each("group", ":failures"),  -- list: the first five failures
}
