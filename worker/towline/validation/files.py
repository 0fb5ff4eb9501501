"""Reads manifests from files, folders and standard input, as `kubectl apply -f` does."""

import codecs
import dataclasses
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from towline.validation.findings import Document, Finding
from towline.validation.parsing import parse

STANDARD_INPUT = "-"
SUFFIXES = (".yaml", ".yml", ".json")


def read(paths: Iterable[str]) -> Iterator[Document | Finding]:
    """Each object in turn, those of a List too, and what there is to say about the text around them."""
    for path in dict.fromkeys(paths):
        if path == STANDARD_INPUT:
            found = list(_read_bytes("<stdin>", sys.stdin.buffer.read()))
        else:
            found = list(_read_path(Path(path)))
        yield from found or [
            Finding(
                "error",
                path,
                f"It holds no manifest. Name a file, or a folder of {', '.join(SUFFIXES)} files.",
            )
        ]


def _read_path(path: Path) -> Iterator[Document | Finding]:
    try:
        if not path.is_dir():
            yield from _read_bytes(str(path), path.read_bytes())
            return
        for child in sorted(path.iterdir()):
            if child.suffix in SUFFIXES and not child.is_dir():
                yield from _read_path(child)
    except OSError as error:
        yield Finding("error", str(path), f"{error.strerror}. Check the path.")


def _read_bytes(file: str, data: bytes) -> Iterator[Document | Finding]:
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        byte = error.object[error.start]
        message = f"The byte 0x{byte:02x} is not UTF-8, so kubectl would garble it. Save the file as UTF-8."
        yield Finding("error", file, message, line=data.count(b"\n", 0, error.start) + 1)
        return
    for found in parse(file, text):
        yield from _unlisted(found) if isinstance(found, Document) else [found]


def _unlisted(document: Document) -> Iterator[Document]:
    match document.body:
        case {"kind": str(), "items": list(items)}:
            for index, item in enumerate(items):
                within = (*document.within, "items", index)
                yield from _unlisted(dataclasses.replace(document, body=item, within=within))
        case _:
            yield document
