-- Reads what storage format 1 wrote. Each document and entry is upgraded when it is read, and written back
-- with its next change, so the migration has no step that is long or that can be cut short.
local format1 = {}

local RENAMED = {
  headers = { verdict = "cause", only = "instance", locks = "limits" },
  queue = { charged = "reserved" },
  group = { run = "starts", home = "instance", charges = "reserved", resting = "deferred" },
  schedule = { lined = "queued", turn = "current", run = "last_run" },
}

-- Returns whether it renamed anything.
function format1.upgrade(kind, fields)
  local renamed = false
  for old, new in pairs(RENAMED[kind]) do
    if fields[old] ~= nil then
      fields[new], fields[old], renamed = fields[old], nil, true
    end
  end
  if kind ~= "group" then return renamed end
  if fields.kind == "run" then fields.kind = "single" end
  for _, lane in pairs(fields.lanes) do
    lane.ticketed, lane.since = lane.ticketed > 0 or nil, fields.started_at
  end
end

return format1
