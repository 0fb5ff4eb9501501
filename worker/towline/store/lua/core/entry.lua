-- Splits an entry, which model/wire.py describes. A plain job needs no more than this.
local entry = {}

-- Returns since, id, group, queue, headers and the position of the job's name, or nil if it is no entry.
-- Format 1 wrote a far-off `since` with an exponent. Lua matches a range in half the time of %d or %w.
function entry.split(text)
  return string.match(text, "^([0-9.e+]*)\t([0-9a-zA-Z.-]+)\t([0-9a-zA-Z.]*)\t([^\t]+)\t([^\t]*)\t()[^\t]+\t")
end

-- Whether the headers, as text, are a well-formed `keep` and no more. Such a job is plain but for its record.
function entry.only_keeps(headers) return #headers < 24 and string.find(headers, '^{"keep":[1-9]%d*}$') ~= nil end

return entry
