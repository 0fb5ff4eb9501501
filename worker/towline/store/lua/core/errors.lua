-- Confines an error to the job, group or task that caused it, since Redis does not roll a script back.
local call = require("core.call")

local errors = {}

local KEPT_FOR = 30 * 86400000

-- For xpcall. Adds the line that an error from Redis lacks, which Python turns into a file and a line.
function errors.describe(problem)
  local text = tostring(type(problem) == "table" and problem.err or problem)
  for level = 3, 6 do
    local _, place = pcall(error, "", level)
    place = type(place) == "table" and place.err or place
    if level > 3 and string.find(place, ":%d+:") and not string.find(text, ":%d+:") then text = place .. text end
  end
  return text
end

-- The mark makes `towline status` ask for a check.
local function mark() redis.call("SET", keys.script_error, call.now_text, "PX", KEPT_FOR) end

local function on_error(problem) return (errors.describe(problem)) end

-- Runs `step`. Returns whether it ended without an error, and its result.
function errors.guard(step)
  local ok, result = xpcall(step, on_error)
  if ok then return true, result end
  call.error = result
  mark()
  return false
end

function errors.abort(text)
  pcall(mark)
  return redis.error_reply("TOWLINE_SCRIPT " .. text)
end

return errors
