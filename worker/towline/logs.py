"""How the command line's processes write their logs."""

import logging
import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class TextFormatter(logging.Formatter):
    """Indents further lines and escapes control characters, so a job's text cannot pass for a record."""

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record).rstrip().replace("\n", "\n  ")
        return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(TextFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
