"""Loads a Lua script together with the modules of lua/lib that it requires, since Redis has no `require`."""

import functools
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

_FOLDER = Path(__file__).parent / "lua"
_REQUIRE = re.compile(r'\brequire\("(\w+)"\)')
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
def load(name: str, *, shebang: bool = True) -> Script:
    first_line, _, body = (_FOLDER / f"{name}.lua").read_text().partition("\n")
    modules = [f"function modules.{module}()\n{text}end\n" for module, text in _required_by(body, {}).items()]
    text = "".join([first_line + "\n" if shebang else "", _PRELUDE, *modules, body])
    source = _COMMENT.sub("", text).encode()
    sha = hashlib.sha1(source, usedforsecurity=False).hexdigest().encode()
    return Script(source, sha, writes="no-writes" not in first_line, adds_work="flags" not in first_line)


def _required_by(source: str, found: dict[str, str]) -> dict[str, str]:
    for module in _REQUIRE.findall(source):
        if module not in found:
            found[module] = (_FOLDER / "lib" / f"{module}.lua").read_text()
            _required_by(found[module], found)
    return found
