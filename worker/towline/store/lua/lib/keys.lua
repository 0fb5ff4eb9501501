-- towline/store/keys.py lists the keys. The loader turns each use of one into a use of these two, since a
-- table of them all would be built anew in every call.
local prefix = string.sub(KEYS[1], 1, -#"format" - 1)

return {
  prefix = prefix,
  join = function(before, after, first, second) return prefix .. before .. first .. after .. (second or "") end,
}
