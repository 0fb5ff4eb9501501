"""`towline run`."""

from typing import Annotated

from cyclopts import Parameter

from towline.cli import output
from towline.cli.exits import Exit
from towline.cli.options import AppPath, AsJson, Files
from towline.diagnostics import wording
lazy from towline.cli import application, local_run, outcomes
lazy from towline.errors import TowlineError
lazy from towline.manifests import Batch, Chain
lazy from towline.validation.review import review


def run(
    files: Files,
    /,
    *,
    app: AppPath,
    url: Annotated[str, Parameter(metavar="URL")] = "memory://",
    as_json: AsJson = False,
) -> Exit:
    """Run Batch and Chain manifests in this process.

    It runs one job at a time, waits out delays and backoffs, and prints the status that the operator
    would. Exits with 1 unless every one is Complete.

    Parameters
    ----------
    app
        The application, as in shop.jobs:app. The Redis that it or the environment names is not used.
    url
        A scratch Redis, which is faster for many small jobs. The run has a new namespace there.
    """
    with local_run.sandboxed(app, url) as loaded:
        found = review(files, application.codecs_of(loaded))
        runs = []
        for document, resource in found.resources:
            if isinstance(resource, Batch | Chain):
                runs.append(resource)
            else:
                found.findings.append(document.finding((), "Only a Batch or a Chain is run.", "note"))
        for finding in found.findings:
            output.remark(str(finding))
        if found.errors:
            raise TowlineError(f"Nothing was run, because of {wording.count(found.errors, 'error')} above.")
        if not runs:
            raise TowlineError("The files hold no Batch and no Chain. Name one that does.")
        local_run.define_commands(loaded, found.queues)
        finished = local_run.run_to_end(loaded, runs)
    return outcomes.report(finished, as_json)
