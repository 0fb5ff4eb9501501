-- Writes a plan's rows, as towline/store/rows.py makes them. Each takes its `items` lines from the blob.
local keys = require("keys")
local lists = require("lists")
local groups = require("groups")
local lanes = require("lanes")

local rows = {}

local function define(definition)
  local reserved = groups.get(definition.id)
  if reserved then
    for name, value in pairs(definition) do reserved[name] = value end
    return
  end
  definition.root = groups.root(groups.parent(definition)).id
  redis.call("RPUSH", keys.family(definition.root), definition.id)
  groups.create(definition)
end

local function add_members(group, row, items)
  local to_lane = row.queue and not group.parallelism
  if to_lane then
    lanes.push(group, row.queue, items, row.jobs)
  else
    group.waiting = lists.send(row.front and "LPUSH" or "RPUSH", keys.backlog(group.id), items)
  end
  if group.state == "filling" then
    group.total = group.total + row.jobs -- its parent counts them with the group itself
    return
  end
  groups.count(group, "total", row.jobs)
  if group.cancelled_by then groups.count(group, "skipped", row.jobs) end
  if not to_lane then group.backlog = group.backlog + row.jobs end
  groups.touch(group)
end

function rows.write(list, lines)
  local used = 0
  for _, row in ipairs(list) do
    if row.define then
      define(row.define)
    else
      local items = { unpack(lines, used + 1, used + row.items) }
      used = used + row.items
      if row.role then
        lists.send("RPUSH", keys.callbacks(row.group, row.role), items)
      else
        add_members(groups.get(row.group), row, items)
      end
    end
  end
end

return rows
