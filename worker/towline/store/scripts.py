"""Loads a Lua script together with the modules of lua/lib that it requires, since Redis has no `require`."""

import functools
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from towline.store.keys import PATTERNS

_FOLDER = Path(__file__).parent / "lua"
_REQUIRE = re.compile(r'\brequire\("(\w+)"\)')
_KEY = re.compile(r"\bkeys\.(?!prefix)(\w+)(\(?)")
_COMMENT = re.compile(r"^\s*--.*\n", re.MULTILINE)

# A module runs anew in every call that asks for it, so a hot script asks only on the paths that need it.
_PRELUDE = """\
local modules, loaded = {}, {}
local function require(name)
  loaded[name] = loaded[name] or modules[name]()
  return loaded[name]
end
"""


@dataclass(frozen=True, slots=True)
class Script:
    source: bytes
    sha: bytes
    writes: bool
    adds_work: bool  # so a full Redis refuses it, and a replica must confirm it


@functools.cache
def load(name: str, in_memory: bool = False) -> Script:
    first_line, _, body = (_FOLDER / f"{name}.lua").read_text().partition("\n")
    modules = [f"function modules.{module}()\n{text}end\n" for module, text in _required_by(body, {}).items()]
    shebang = "" if in_memory else first_line + "\n"  # fakeredis cannot read one
    text = "".join([shebang, _PRELUDE, *modules, body])
    source = _KEY.sub(_spell_out, _COMMENT.sub("", text)).encode()
    sha = hashlib.sha1(source, usedforsecurity=False).hexdigest().encode()
    return Script(source, sha, writes="no-writes" not in first_line, adds_work="flags" not in first_line)


def _spell_out(use: re.Match[str]) -> str:
    before, *after = PATTERNS[use[1]].split("*")
    if not after:
        return f'(keys.prefix .. "{before}")'
    join = f'keys.join("{before}", "{after[0]}", '
    return join if use[2] else f"function(name) return {join}name) end"


def _required_by(source: str, found: dict[str, str]) -> dict[str, str]:
    for module in _REQUIRE.findall(source):
        if module not in found:
            found[module] = (_FOLDER / "lib" / f"{module}.lua").read_text()
            _required_by(found[module], found)
    return found
