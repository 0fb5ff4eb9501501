"""Why rows cannot be moved, in words for the person on call."""

from towline.errors import TowlineError
from towline.model.records import Trouble

CHECK_URL = "Check --database, or the Secret that the Queue's database names"


class DatabaseTrouble(TowlineError):
    """The text gives the cure, and never a password."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.trouble = Trouble(reason, message)


def require_sqlalchemy() -> None:
    try:
        import sqlalchemy  # noqa: F401
    except ImportError:
        raise DatabaseTrouble(
            "DatabaseDriverMissing", "The SQL table needs SQLAlchemy. Install towline[sql] in the image."
        ) from None
