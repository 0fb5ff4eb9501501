"""Hides passwords in text that people will read: logs, failures, statuses and the command line."""

import re
from typing import Any

_NAME = r"(?:pass(?:word|wd|phrase)|secret|secret_?key|api_?key|access_?token)"
_SECRET_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)

# People forget to encode "/" and "@", so a password runs to the URL's last "@".
_IN_URL = re.compile(
    r'(?P<port>https?://[^\s/:"@]{1,256}:\d{1,5}/)'  # no password, though an "@" may follow
    r'|(?P<user>://[^\s/:"]{0,256}:)(?:\\"|[^\s"]){1,1024}@'
)
# As in a query, a DSN, a repr or JSON. A quoted value may have lost its end to a cut.
_NAMED = re.compile(
    rf"""({_NAME}(?:["']\s?[:=]\s?|=))(?:(")(?:\\.|[^"\\])*|(')(?:\\.|[^'\\])*|[^\s&;,)}}"']+)""",
    re.IGNORECASE,
)
_CUT_URL = re.compile(r'(://[^\s/:"]{0,256}:)(?:\\"|[^\s"]){1,1024}$')


def mask(text: str) -> str:
    lower = text.lower()
    if not ("://" in text or "pass" in lower or "secret" in lower or "key" in lower or "token" in lower):
        return text  # the patterns cost ten times as much as this
    return _NAMED.sub(r"\1\2\3***", _IN_URL.sub(lambda url: url["port"] or f"{url['user']}***@", text))


def mask_start(text: str, length: int) -> str:
    """The start of a text that may itself have been cut, and so may end in the middle of a password."""
    if len(text) < length:
        return mask(text)
    return mask(_CUT_URL.sub(r"\1***", text[:length]))[:length]


def mask_value(value: Any) -> Any:
    """For JSON that has been parsed."""
    if isinstance(value, dict):
        return {
            name: "***" if each and _SECRET_NAME.search(str(name)) else mask_value(each)
            for name, each in value.items()
        }
    if isinstance(value, list):
        return [mask_value(each) for each in value]
    return mask(value) if isinstance(value, str) else value
