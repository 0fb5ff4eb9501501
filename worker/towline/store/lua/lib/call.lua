-- What every script starts from. ARGV is the format version, the sender's id, the call's number, a JSON
-- request, a blob of bytes that Lua must not decode, and how many replicas the sender will wait for.
local keys = require("keys")

local SENDER_TTL = "600000"

local time = redis.call("TIME")
local micros = string.sub("00000" .. time[2], -6)
local call = {
  now_text = time[1] .. string.sub(micros, 1, 3), -- formatting a number costs as much as a command
  request = ARGV[4] == "{}" and {} or cjson.decode(ARGV[4]),
  blob = ARGV[5],
}
call.now = tonumber(call.now_text)

-- With the fraction of the millisecond, and as text, since JSON would round it.
function call.exactly_now() return call.now_text .. "." .. string.sub(micros, 4) end

local format = redis.call("GET", keys.format)

-- Answers with `handler(request)`, for a script that changes nothing.
function call.read(handler)
  if format and format ~= ARGV[1] then return redis.error_reply("TOWLINE_FORMAT " .. format) end
  return handler(call.request)
end

-- Answers with `handler(request)`, for a change that is harmless to repeat.
function call.write(handler)
  -- WAIT covers only what its own connection wrote, and a repeated call writes nothing else.
  if not format or format == ARGV[1] and ARGV[6] ~= "0" then redis.call("SET", keys.format, ARGV[1]) end
  return call.read(handler)
end

-- Runs `change` unless `key` shows that this call, or a later one, has run. Returns the answer as JSON.
function call.remember(key, number, ttl, change)
  local last = redis.call("GET", key)
  if last then
    local last_number, answer_at = string.match(last, "^(%d+) ()")
    if last_number == number then return string.sub(last, answer_at) end
    if tonumber(last_number) > tonumber(number) then error({ err = "TOWLINE_OUTDATED" }) end
  end
  local answer = cjson.encode(change(call.request))
  last = number .. " " .. answer
  if ttl then redis.call("SET", key, last, "PX", ttl) else redis.call("SET", key, last) end
  return answer
end

-- Answers with `change(request)`, once: a sender whose reply was lost asks again and gets the same answer.
function call.once(change)
  return call.write(function()
    return call.remember(keys.sender(ARGV[2]), ARGV[3], SENDER_TTL, change)
  end)
end

-- The blob's pieces, as a list.
function call.split(separator)
  local blob, pieces, start = call.blob, {}, 1
  while start <= #blob do
    local stop = string.find(blob, separator, start, true) or #blob + 1
    pieces[#pieces + 1] = string.sub(blob, start, stop - 1)
    start = stop + 1
  end
  return pieces
end

return call
