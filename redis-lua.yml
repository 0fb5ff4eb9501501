base: lua51
globals:
  ARGV:
    any: true
  cjson:
    any: true
  constants:
    any: true
  keys:
    any: true
  redis:
    any: true
