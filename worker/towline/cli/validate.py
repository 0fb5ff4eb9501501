"""`towline validate`."""

from towline.cli import output
from towline.cli.exits import Exit
from towline.cli.options import AsJson, Files, OptionalAppPath
from towline.diagnostics import wording
lazy from towline.cli import application
lazy from towline.validation.review import review


def validate(
    files: Files, /, *, app: OptionalAppPath = None, strict: bool = False, as_json: AsJson = False
) -> Exit:
    """Check manifests with no cluster.

    It reads them as kubectl does, and reports all that the API server or the operator would refuse.
    Exits with 1 if it finds an error.

    Parameters
    ----------
    app
        The application, as in shop.jobs:app. With it, job names and arguments are checked too.
    strict
        Exit with 1 on a warning too.
    """
    codecs = None
    if app is not None:
        codecs = application.codecs_of(application.load(app))
    found = review(files, codecs)
    warnings = sum(finding.severity == "warning" for finding in found.findings)
    valid = not (found.errors or (strict and warnings))
    if as_json:
        resources = [document.resource for document, _ in found.resources]
        output.print_json({"valid": valid, "resources": resources, "findings": found.findings})
    else:
        for finding in found.findings:
            output.say(str(finding))
        summary = (
            wording.count(found.errors, "error")
            if found.errors
            else wording.count(len(found.resources), "valid resource")
        )
        output.say(summary + (f", {wording.count(warnings, 'warning')}." if warnings else "."))
    return Exit.OK if valid else Exit.FAILED
