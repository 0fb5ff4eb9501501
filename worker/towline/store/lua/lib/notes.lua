-- What an entry carries besides its arguments, as `Notes` in towline/wire.py describes it.
local notes = {}

local TYPES = {
  delay = "number", at = "number", tries = "number", tried_at = "number", crashes = "number",
  unknown_since = "number", scheduled_at = "number", verdict = "string", role = "string", failure = "string",
  unique = "string", ceiling = "number", locks = "string", parked = "string", turns = "string",
  only = "string", carried = "string", hints = "string", stack = "string", failed = "string",
  traceback = "string",
}

-- Returns nil for garbled ones.
function notes.decode(text)
  if string.sub(text, 1, 2) ~= '{"' or string.find(text, "[\128-\255]") then return nil end
  local ok, decoded = pcall(cjson.decode, text)
  if not ok then return nil end
  for name, value in pairs(decoded) do
    if type(value) ~= TYPES[name] then return nil end
    if TYPES[name] == "number" and not (value >= 0 and value < 1e15) then return nil end
  end
  return decoded
end

return notes
