from tests.e2e.resources import batch, drill_queue, journal, wait_for, wait_for_reason


def test_a_bad_image_is_named_and_delays_no_other_queue(drills):
    queue = drill_queue("bad-image", image="towline:missing")
    queue["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] = "Never"  # Ask no registry.
    drills.apply(queue)

    assert "towline:missing" in wait_for_reason(drills, "queue/bad-image", "ImagePullFailed")

    drills.apply(batch("bystander", {"job": "record", "args": {"journal": "bystander", "value": "ran"}}))
    wait_for(drills, "batch/bystander", "Complete")
    drills("delete", "queue/bad-image")


def test_an_import_error_is_named_and_its_jobs_wait_for_the_fix(drills):
    job = {"job": "record", "args": {"journal": "typo", "value": "ran"}}
    drills.apply(drill_queue("typo", app="drils:app"))
    drills.apply(batch("typo", job, queue="typo"))

    assert "No module named 'drils'" in wait_for_reason(drills, "queue/typo", "AppFailedToLoad")

    drills.apply(drill_queue("typo", app="drills:app"))
    wait_for(drills, "batch/typo", "Complete")
    assert [entry["value"] for entry in journal(drills, "typo")] == ["ran"]
    drills("delete", "queue/typo")
