"""Numbers and hints as people read them."""

import difflib
from collections.abc import Iterable


def duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    minutes, second = divmod(max(0, round(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}d{hour}h"
    return f"{hours}h{minute}m" if hours else f"{minutes}m{second}s" if minutes else f"{second}s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def progress(done: float, total: float | None, message: str) -> str:
    return (
        f"{done:,} of {total:,} {message}".rstrip() if total is not None else f"{done:,} {message}".rstrip()
    )


def suggestion(word: str, known: Iterable[str], most: int = 20) -> str:
    """A sentence with the nearest spelling, or else with the choices."""
    by_lowercase = {each.lower(): each for each in sorted(known)}
    if near := difflib.get_close_matches(word.lower(), by_lowercase, n=1):
        return f'Did you mean "{by_lowercase[near[0]]}"?'
    choices = list(by_lowercase.values())
    return f"The choices are: {', '.join(choices[:most]) or 'none'}{', ...' if len(choices) > most else '.'}"
