"""Links a Lua script with the modules that it requires, since Redis has no `require`.

Redis keeps nothing between calls, so each call pays again for every function that it defines. The linker
therefore runs a module up front only if it is required at the top of a file, and otherwise at its first use.
It also leaves out the functions that the script never names, and writes keys and constants out in place.
"""

import functools
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from towline.store.constants import FOR_LUA
from towline.store.keys import PATTERNS

FOLDER = Path(__file__).parent / "lua"

_REQUIRE = re.compile(r'\brequire\("([\w.]+)"\)')
_TOP_REQUIRE = re.compile(r'^local (\w+) = require\("([\w.]+)"\)$', re.MULTILINE)
_FUNCTION = re.compile(
    r"^(?:function \w+[.:]|local function )(\w+)\((?:.* end$|.*\n(?:(?: .*)?\n)*?end$)", re.MULTILINE
)
_KEY = re.compile(r"\bkeys\.(\w+)(?:\(([^(),]+)(?:, ([^(),]+))?\))?")
_CONSTANT = re.compile(r"\bconstants\.(\w+)")
_COMMENT = re.compile(r"(?:^ *| )--(?: .*)?$", re.MULTILINE)
_PLACE = re.compile(r'(?:@?user_script|\[string "<python>"\]):(\d+)')


class Line(NamedTuple):
    text: str
    place: str = "the linker"  # its file and its number there


@dataclass(frozen=True, slots=True)
class Linked:
    source: bytes
    sha: bytes
    writes: bool
    adds_work: bool  # so a full Redis refuses it, and a replica must confirm it
    places: tuple[str, ...]

    def locate(self, error: str) -> str:
        """Turns each line of the linked source that an error names into a file and a line."""
        return _PLACE.sub(lambda found: self.places[min(int(found[1]), len(self.places)) - 1], error)


@functools.cache
def link(script: str, in_memory: bool = False) -> Linked:
    texts = _without_unused_functions(script, _read_with_modules(script, {}))
    shebang, _, body = texts[script].partition("\n")
    texts = {name: _presized(text) for name, text in texts.items()} | {script: "\n" + body}
    eager = list(_required_up_front(script, texts, set()))
    lazy = [name for name in _reachable(script, texts, {}) if name != script and name not in eager]

    def lines_of(name: str) -> Iterator[Line]:
        for number, text in enumerate(texts[name].split("\n"), 1):
            if text.strip():
                yield Line(_expand(text, eager, lazy), f"{name.replace('.', '/')}.lua:{number}")

    lines = [
        Line("" if in_memory else shebang),  # fakeredis cannot read one
        Line(f"local prefix, loaded, {', '.join(map(_variable, eager))} = KEYS[1], {{}}"),
        Line("local function load_module(number) local module = loaded[number] if module then return module"),
    ]
    for number, name in enumerate(lazy, 1):
        lines += Line(f"elseif number == {number} then"), *_assigning("module", list(lines_of(name)))
    lines.append(Line("end loaded[number] = module return module end"))
    for name in eager:
        lines += Line("do"), *_assigning(_variable(name), list(lines_of(name))), Line("end")
    lines += lines_of(script)

    source = "\n".join(line.text for line in lines).encode()
    sha = hashlib.sha1(source, usedforsecurity=False).hexdigest().encode()
    return Linked(
        source, sha, "no-writes" not in shebang, "flags" not in shebang, tuple(line.place for line in lines)
    )


def read(name: str) -> str:
    """The text of a script or a module, with its comments blanked."""
    return _COMMENT.sub("", (FOLDER / f"{name.replace('.', '/')}.lua").read_text())


def requirements(text: str) -> list[str]:
    return _REQUIRE.findall(text)


def _read_with_modules(name: str, texts: dict[str, str]) -> dict[str, str]:
    if name not in texts:
        texts[name] = read(name)
        for module in requirements(texts[name]):
            _read_with_modules(module, texts)
    return texts


def _reachable(name: str, texts: dict[str, str], found: dict[str, str]) -> dict[str, str]:
    if name not in found:
        found[name] = texts[name]
        for module in requirements(texts[name]):
            _reachable(module, texts, found)
    return found


def _required_up_front(name: str, texts: dict[str, str], seen: set[str]) -> Iterator[str]:
    """Each after those that it requires."""
    for _, module in _TOP_REQUIRE.findall(texts[name]):
        if module not in seen:
            seen.add(module)
            yield from _required_up_front(module, texts, seen)
            yield module


def _without_unused_functions(script: str, texts: dict[str, str]) -> dict[str, str]:
    """Goes by names alone. A script's own functions stay, since it may pick one by a string."""
    while True:
        uses = Counter(word for text in texts.values() for word in re.findall(r"\w+", text))
        shaken = {name: _shake(text, uses) if name != script else text for name, text in texts.items()}
        if shaken == texts:
            return texts
        texts = _reachable(script, shaken, {})


def _shake(text: str, uses: Counter[str]) -> str:
    def unless_unused(function: re.Match[str]) -> str:
        return function[0] if uses[function[1]] > 1 else "\n" * function[0].count("\n")

    text = _FUNCTION.sub(unless_unused, text)
    return _TOP_REQUIRE.sub(
        lambda line: line[0] if re.search(rf'(?<![\w."]){line[1]}[.:\[]', text) else "", text
    )


def _presized(module: str) -> str:
    """A table that grows by one function at a time is copied each time that it doubles."""

    def with_names(table: re.Match[str]) -> str:
        names = re.findall(rf"^function {table[1]}[.:](\w+)", module, re.MULTILINE)
        return f"local {table[1]} = {_literal(dict.fromkeys(names, False))}"

    return re.sub(r"^local (\w+) = \{\}$", with_names, module, flags=re.MULTILINE)


def _assigning(variable: str, module: list[Line]) -> list[Line]:
    *body, last = module
    return [*body, Line(last.text.replace("return", f"{variable} =", 1), last.place)]


def _variable(module: str) -> str:
    return module.replace(".", "_")


def _expand(text: str, eager: list[str], lazy: list[str]) -> str:
    def module(use: re.Match[str]) -> str:
        return _variable(use[1]) if use[1] in eager else f"load_module({lazy.index(use[1]) + 1})"

    return _CONSTANT.sub(lambda use: _literal(FOR_LUA[use[1]]), _KEY.sub(_key, _REQUIRE.sub(module, text)))


def _key(use: re.Match[str]) -> str:
    pattern = PATTERNS[use[1]]
    for subject in filter(None, use.groups()[1:]):
        pattern = pattern.replace("*", f'" .. ({subject}) .. "', 1)
    assert "*" not in pattern, f"{use[0]} needs a plain name for each * of its pattern."
    return f'(prefix .. "{pattern}")'.replace(' .. ""', "")


def _literal(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {_literal(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ", ".join(map(_literal, value)) + "}"
    return json.dumps(value)
