"""Turns a file's text into the JSON documents that kubectl would send for it."""

import copy
import json
import math
import re
from base64 import b64decode
from collections.abc import Iterator
from typing import Any

import yaml

from towline.model.wire import nests_over
from towline.validation import scalars
from towline.validation.findings import Document, FieldPath, Finding, Severity

MOST_VALUES = 1_000_000  # more than fit a request, so only aliases of aliases get there
DEEPEST = 200

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_SEPARATOR = re.compile(r"^---[ \t\r]*(?:#.*)?$", re.MULTILINE)
_LONE_CARRIAGE_RETURN = re.compile(r"\r(?!\n)")
_LIKELY_CAUSES = {
    "```": "Remove the Markdown code fence.",
    "\xa0": "Replace the no-break space, as copied from a web page, with a plain one.",
    "\t": "Indent with spaces, not tabs.",
    "{{": "If it is a template, render it first.",
}
_GENERAL_ADVICE = "Check the indentation and the quotes, here and just above."
_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES: dict[str | None, tuple[type, ...]] = {
    f"{_TAG}bool": (bool,),
    f"{_TAG}int": (int,),
    f"{_TAG}float": (int, float),
    f"{_TAG}null": (type(None),),
}


def parse(file: str, text: str) -> Iterator[Document | Finding]:
    """A document that cannot be read gives an error in its place, and the next is still read."""
    if text.lstrip().startswith("{") and (found := _parse_json(file, text)):
        yield from found
        return
    number, line = 1, 1
    for part in _SEPARATOR.split(text):
        reader = _YamlReader(Document(file, number), part, line)
        readable = reader.read()
        yield from (reader.document.finding(*remark) for remark in reader.remarks)
        if readable and reader.document.body is not None:
            yield reader.document
        number += not readable or reader.document.body is not None
        line += part.count("\n")


def _parse_json(file: str, text: str) -> list[Document | Finding] | None:
    """None unless it is JSON objects, one after another. It may still be YAML in braces."""
    found: list[Document | Finding] = []
    repeated: list[str] = []

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for key, value in pairs:
            if key in result:
                repeated.append(key)
            result[key] = value
        return result

    def number(digits: str) -> int | float:
        if not math.isfinite(float(digits)):
            raise ValueError(digits)
        return scalars.as_sent(int(digits) if digits.lstrip("-").isdecimal() else float(digits))

    decoder = json.JSONDecoder(
        object_pairs_hook=mapping, parse_int=number, parse_float=number, parse_constant=number
    )
    rest, count = text, 0
    while rest := rest.lstrip():
        try:
            body, end = decoder.raw_decode(rest)
        except ValueError, RecursionError:
            return None
        if nests_over(DEEPEST, body):
            return None  # read as YAML, it is refused with its place
        count += 1
        document = Document(file, count, body, {(): text.count("\n", 0, len(text) - len(rest)) + 1})
        found += (document.finding((), _given_twice(key), "warning") for key in repeated)
        found.append(document)
        repeated.clear()
        rest = rest[end:]
    return found


def _given_twice(key: str) -> str:
    return f'"{key}" is given twice, and kubectl keeps the last. Remove one, or part documents with "---".'


class _Unreadable(Exception):
    def __init__(self, path: FieldPath, message: str) -> None:
        self.path, self.message = path, message


class _YamlReader:
    """Builds from the parser's events, since PyYAML's own rules for anchors and merges are not kubectl's."""

    def __init__(self, document: Document, text: str, first_line: int) -> None:
        self.document = document
        self.remarks: list[tuple[FieldPath, str, Severity]] = []
        self._text = text
        self._first_line = first_line
        self._events: Iterator[Any] = yaml.parse(text, _Loader)
        self._anchors: dict[str, tuple[Any, int]] = {}  # each with how many values it holds
        self._values = 0

    def read(self) -> bool:
        try:
            self._read_one_document()
        except yaml.MarkedYAMLError as error:
            self._refuse_syntax(error)
        except yaml.reader.ReaderError as error:
            self.document.lines[()] = self._first_line + self._text.encode().count(b"\n", 0, error.position)
            code = f"U+{error.character:04X}"  # type: ignore[str-format, unused-ignore]
            self.remarks.append(((), f"YAML does not allow the character {code}. Remove it.", "error"))
        except _Unreadable as error:
            self.remarks.append((error.path, error.message, "error"))
        return all(severity != "error" for _, _, severity in self.remarks)

    def _read_one_document(self) -> None:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                if event.explicit:
                    self._note_line((), event)
                    if _LONE_CARRIAGE_RETURN.search(self._text):
                        raise _Unreadable(
                            (), "kubectl finds no more documents in lines that end in CR. Use LF."
                        )
                    raise _Unreadable((), 'kubectl needs "---" alone on its line. Move the rest to the next.')
                first = next(self._events)
                self._note_line((), first)
                self.document.body = self._value(first, ())

    def _refuse_syntax(self, error: yaml.MarkedYAMLError) -> None:
        mark = error.problem_mark
        lines = self._text.split("\n")
        index = min(mark.line if mark else 0, len(lines) - 1)
        self.document.lines[()] = self._first_line + index
        nearby = lines[index] + lines[index - 1] if index else lines[0]
        advice = next((advice for sign, advice in _LIKELY_CAUSES.items() if sign in nearby), _GENERAL_ADVICE)
        cause = " ".join(filter(None, (error.problem, error.context)))
        self.remarks.append(((), f"This is not YAML: {cause}. {advice}", "error"))

    def _note_line(self, path: FieldPath, event: Any) -> None:
        self.document.lines[path] = self._first_line + event.start_mark.line

    def _value(self, event: Any, path: FieldPath) -> Any:
        value: Any
        before = self._values
        self._values += 1
        if isinstance(event, yaml.ScalarEvent):
            value = self._number_as_sent(event, path)
        elif isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), path)
        elif len(path) > DEEPEST:
            raise _Unreadable(path[:4], f"It nests over {DEEPEST} deep. Flatten it.")
        else:
            value = self._mapping(path) if isinstance(event, yaml.MappingStartEvent) else self._sequence(path)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, anchor: str, path: FieldPath) -> Any:
        if anchor not in self._anchors:
            raise _Unreadable(
                path, f"*{anchor} has no &{anchor} before it in this document. Quote it if it is text."
            )
        value, size = self._anchors[anchor]
        self._values += size
        if self._values > MOST_VALUES:
            raise _Unreadable(path, f"Its aliases expand to over {MOST_VALUES:,} values. Use fewer.")
        return copy.deepcopy(value)

    def _sequence(self, path: FieldPath) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            item_path = (*path, len(items))
            self._note_line(item_path, event)
            items.append(self._value(event, item_path))
        return items

    def _mapping(self, path: FieldPath) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        written: set[str] = set()
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if isinstance(event, yaml.ScalarEvent) and event.value == "<<" and not event.style:
                fields |= self._merged(path)  # even over the fields above it
                continue
            key = self._key(event, path)
            if key in written:
                self.remarks.append(((*path, key), _given_twice(key), "warning"))
            written.add(key)
            fields[key] = self._value(next(self._events), (*path, key))
            if fields[key] is None and ":" in key and not getattr(event, "style", None):
                warning = (
                    "kubectl reads all of this as a key with no value. Put a plain space after the colon."
                )
                self.remarks.append(((*path, key), warning, "warning"))
        return fields

    def _merged(self, path: FieldPath) -> dict[str, Any]:
        value = self._value(next(self._events), (*path, "<<"))
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise _Unreadable(path, '"<<" merges only a mapping, or a list of them. Check its alias.')
        return {key: value for source in reversed(sources) for key, value in source.items()}

    def _key(self, event: Any, path: FieldPath) -> str:
        is_scalar = isinstance(event, yaml.ScalarEvent)
        value = self._scalar(event, path) if is_scalar else self._value(event, path)
        if value is None or isinstance(value, dict | list):
            raise _Unreadable(
                path, "A key here is null, a list or a mapping. Quote it, or render the template."
            )
        if is_scalar and event.anchor:
            self._anchors[event.anchor] = value, 1
        key = scalars.as_key(value)
        self._note_line((*path, key), event)
        if is_scalar and key != event.value:
            warning = f'kubectl reads the key {event.value} as "{key}". Quote it to keep it as written.'
            self.remarks.append(((*path, key), warning, "warning"))
        return key

    def _number_as_sent(self, event: Any, path: FieldPath) -> scalars.Scalar:
        value = self._scalar(event, path)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return value
        if not math.isfinite(value):
            raise _Unreadable(path, f"JSON cannot carry {event.value}. Quote it, or give a number.")
        value = scalars.as_sent(value)
        if scalars.surprises(event.value, value):
            warning = f"kubectl reads {event.value} as {value}. Quote it to keep it as written."
            self.remarks.append((path, warning, "warning"))
        return value

    def _scalar(self, event: Any, path: FieldPath) -> scalars.Scalar:
        text: str = event.value
        if event.tag is None:
            return text if event.style else scalars.resolve(text)
        try:
            if event.tag == f"{_TAG}binary":
                return b64decode("".join(text.split()), validate=True).decode(errors="replace")
            if event.tag not in _TAGGED_TYPES:
                return text
            if type(value := scalars.resolve(text)) in _TAGGED_TYPES[event.tag]:
                return value
        except ValueError:
            pass
        raise _Unreadable(path, f"{text!r:.80} is no !!{event.tag.removeprefix(_TAG)}. Remove the tag.")
