"""Loads a Lua script together with the modules of lua/lib that it requires, since Redis has no `require`."""

import functools
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

_FOLDER = Path(__file__).parent / "lua"
_REQUIRE = re.compile(r'^local (\w+) = require\("(\w+)"\)\n', re.MULTILINE)
_COMMENT = re.compile(r"^\s*--.*\n", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Script:
    source: bytes
    sha: bytes
    writes: bool


@functools.cache
def load(name: str, *, shebang: bool = True) -> Script:
    first_line, _, body = (_FOLDER / f"{name}.lua").read_text().partition("\n")
    modules: dict[str, str] = {}
    body = _link(body, modules)
    source = "".join([first_line + "\n" if shebang else "", *modules.values(), body]).encode()
    sha = hashlib.sha1(source, usedforsecurity=False).hexdigest().encode()
    return Script(source, sha, writes="no-writes" not in first_line)


def _link(source: str, modules: dict[str, str]) -> str:
    """Adds what `source` requires to `modules`, each after its own needs, and returns the rest of it."""
    for variable, module in _REQUIRE.findall(source):
        if module not in modules:
            body = _link((_FOLDER / "lib" / f"{module}.lua").read_text(), modules)
            modules[module] = f"local {variable} = (function()\n{body}end)()\n"
    return _COMMENT.sub("", _REQUIRE.sub("", source))
