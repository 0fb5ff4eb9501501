"""Numbers as people read them."""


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
