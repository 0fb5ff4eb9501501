"""`towline wait`."""

from towline.cli import output
from towline.cli.exits import Exit
from towline.cli.options import NO_CLUSTER_FLAGS, AsJson, ClusterFlags
lazy from towline.cli import outcomes, watching
lazy from towline.cli.durations import seconds
lazy from towline.cli.kubectl import Kubectl


def wait(
    resources: list[str],
    /,
    *,
    timeout: str | None = None,
    as_json: AsJson = False,
    where: ClusterFlags = NO_CLUSTER_FLAGS,
) -> Exit:
    """Wait for a Batch or a Chain to finish, and show why it failed.

    It needs only the Kubernetes API, and uses kubectl's current context unless told otherwise.
    Exits with 1 if one failed or was deleted, and with 5 at the timeout.

    Parameters
    ----------
    resources
        As in batch/import-42 or chain/billing. For a Queue or a Schedule, it waits until that is Ready.
    timeout
        Give up after this long, as in 90, 90s, 10m or 1h30m.
    """
    names = [watching.Name.parse(text) for text in resources]
    settled = watching.until_settled(
        Kubectl(where), names, None if timeout is None else seconds("--timeout", timeout)
    )
    code = outcomes.report(settled, as_json)
    for resource in settled:
        if getattr(resource.status, "failures", None) and not as_json:
            output.remark("For a traceback: kubectl towline failed show ID")
            output.remark(f"Once it is fixed: kubectl towline failed retry --batch {resource.metadata.name}")
    return code
