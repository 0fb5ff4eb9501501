"""`towline check`."""

from typing import Annotated

from cyclopts import Parameter

from towline.cli import output
from towline.cli.exits import Exit
from towline.cli.options import NO_REDIS_FLAGS, AsJson, RedisFlags
lazy from towline.admin import check as checking
lazy from towline.cli.connection import ask


def check(
    *,
    repair: Annotated[bool, Parameter(show_default=False)] = False,
    as_json: AsJson = False,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> Exit:
    """Recount the namespace's queues, batches, chains and locks while its workers go on.

    Exits with 1 if a count is wrong and was not repaired.

    Parameters
    ----------
    repair
        Correct the wrong counts, so that what is stuck goes on.
    """
    report = ask(where, lambda store: checking.check(store, repair=repair))
    headings = ["kind", "name", "counter", "stored", "counted"]
    rows = [finding[: len(headings)] for finding in report.findings]
    if as_json:
        findings = [dict(zip(headings, row, strict=True)) for row in rows]
        output.print_json({"findings": findings, "repaired": report.repaired, "busy": report.busy})
    elif not rows:
        output.say("No count is wrong.")
    else:
        print(output.table(headings, rows))
        again = "Some changed meanwhile, so run this again." if repair else "To correct them, add --repair."
        output.remark("These are repaired." if report.repaired else again)
    if report.busy:
        output.remark(
            f"Pause these and check again, as they changed too fast: {', '.join(report.busy[:10])}."
        )
    return Exit.OK if report.is_sound else Exit.FAILED
