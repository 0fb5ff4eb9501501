-- Reads what storage format 1 wrote. Each document and entry is upgraded when it is read, and written back
-- with its next change, so the migration has no step that is long or that can be cut short.
local format1 = {}

local RENAMED = {
  headers = { verdict = "cause", only = "instance" },
  queue = { charged = "reserved" },
  group = { run = "starts", home = "instance", charges = "reserved", resting = "deferred" },
  schedule = { lined = "queued", turn = "current", run = "last_run" },
}

format1.TASKS = { lock_ceiling = "lock_ttl" }

-- Returns whether it renamed anything.
function format1.upgrade(kind, fields)
  local renamed = false
  for old, new in pairs(RENAMED[kind]) do
    if fields[old] ~= nil then
      fields[new], fields[old], renamed = fields[old], nil, true
    end
  end
  if kind == "group" and fields.kind == "run" then fields.kind = "single" end
  return renamed
end

return format1
