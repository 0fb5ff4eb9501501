-- A range of members as one item: "#first last size", then an entry whose arguments lack their end.
local groups = require("group.groups")

local ranges = {}

local MOST_DEFERRED = 1000 -- of an outermost group, where each KiB of a member counts as one

function ranges.parse(item)
  if string.sub(item, 1, 1) ~= "#" then return nil end
  local first, last, size, id, rest = string.match(item, "^#(%-?%d+) (%-?%d+) ([1-9]%d*)\t([^\t]+)(\t.*)$")
  return first and { first = tonumber(first), last = tonumber(last), size = tonumber(size), id = id, rest = rest }
end

-- How many of a group's members may be deferred before its range stalls. Siblings share the allowance.
function ranges.most_deferred(group, item)
  local most, parent = MOST_DEFERRED / math.ceil(#item / 1024), groups.peek(group.parent)
  while parent do
    most, parent = most / math.max(1, parent.children), groups.peek(parent.parent)
  end
  return math.max(2, math.floor(most))
end

-- The item without the header `cancelled`, and its headers.
function ranges.unmarked(item)
  local bounds, text = string.match(item, "^([^\t]*)(.*)$")
  local job = require("core.jobs").rewrite(require("core.jobs").parse(text), { cancelled = false })
  return bounds .. job.entry, job.headers
end

function ranges.length(range)
  return range.first > range.last and 0 or math.floor((range.last - range.first) / range.size) + 1
end

-- `..` would keep only 14 digits.
local function digits(number) return string.format("%.0f", number) end

local function item(range, first, last)
  return "#" .. digits(first) .. " " .. digits(last) .. " " .. digits(range.size) .. "\t" .. range.id .. range.rest
end

local function advance(range, members)
  local first = range.first
  range.first = first + members * range.size
  return first, math.min(range.first - 1, range.last)
end

-- Takes the first member off the range, as an entry.
function ranges.take_one(range, since)
  local first, last = advance(range, 1)
  first = digits(first)
  -- The range's own id is never shown, so one member's id does not give away another's.
  local id = string.sub(range.id, 1, -27) .. "." .. first .. "." .. string.sub(redis.sha1hex(range.id .. first), 1, 20)
  return since .. "\t" .. id .. range.rest .. '"first":' .. first .. ',"last":' .. digits(last) .. "}"
end

-- Takes the first `members` off the range, as a range of their own.
function ranges.take(range, members) return item(range, advance(range, members)) end

-- What is left of the range, as an item, or nil.
function ranges.rest(range) return range.first <= range.last and item(range, range.first, range.last) or nil end

return ranges
