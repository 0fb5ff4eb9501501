"""Enqueueing over HTTP."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import towline
from dev.processes import free_port
from dev.proxy import Proxy
from tests.dashboard.conftest import BEARER, TOKEN
from towline.dashboard import create_dashboard
from towline.store import run_sync

KEY = {"Idempotency-Key": "order-42"}


def job(what="a", **options):
    return {"job": "note", "args": {"what": what}, **options}


BATCH = {"queue": "default", "jobs": [{"job": "note", "each": [{"what": "a"}, {"what": "b"}]}]}
REQUESTS = {
    "jobs": job(),
    "jobs/bulk": {"jobs": [job("a"), job("b" * 20_000)]},
    "batches": BATCH,
    "chains": {"queue": "default", "steps": [job("a"), job("b")]},
}


def test_a_job_takes_the_options_of_using_and_gives_its_result(app, get, post):
    @app.job
    def double(number: int) -> int:
        return 2 * number

    options = {"queue": "sums", "priority": 5, "keep": 60, "timeout": 5, "expires": 60, "delay": 3600}
    receipt = post("jobs", job="double", args={"number": 21}, **options)
    status = get(f"jobs/{receipt['id']}")
    assert receipt["created"]
    assert [status[name] for name in ("state", "queue", "priority", "keep")] == ["delayed", "sums", 5, 60]

    post(f"jobs/{receipt['id']}/run-now")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(get, f"jobs/{receipt['id']}", wait=30)
        app.drain()
    assert (waiting.result()["state"], waiting.result()["result"]) == ("succeeded", 42)


def test_a_batchs_spec_runs_with_its_graph_and_its_callback(app, note, ran, get, post):
    jobs = [job("second", after=["first"]), job("first", name="first")]
    batch = post("batches", queue="default", name="import", jobs=jobs, then=[job("then")])
    app.drain()

    status = get(f"groups/{batch['id']}")
    assert ran == ["first", "second", "then"]
    assert (status["name"], status["state"], status["succeeded"]) == ("import", "Complete", 2)
    assert {each["name"]: len(each["after"]) for each in status["graph"]} == {"first": 0, "note": 1}


@pytest.mark.parametrize("path", REQUESTS)
def test_a_repeat_enqueues_nothing_whenever_it_comes(app, note, ran, web, path):
    def send(_=None):
        return web.post(f"/api/{path}", json=REQUESTS[path], headers=KEY)

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(send, range(6)))
    app.drain()
    for group in app.groups(finished=True):
        app.find_batch(group.id).delete()
    answers.append(send())
    app.drain()

    assert sorted(answer.status_code for answer in answers) == [200] * 6 + [201]
    assert len({answer.text.replace("false", "true") for answer in answers}) == 1
    assert [what[0] for what in ran] == (["a"] if path == "jobs" else ["a", "b"])


def test_a_key_cannot_stand_for_two_requests_and_goes_after_a_day(app, web, keyspace):
    web.post("/api/jobs", json=job(), headers=KEY)
    reordered = dict(reversed(job().items()))
    assert web.post("/api/jobs", json=reordered, headers=KEY).status_code == 200

    for path, body in ("jobs", job("b")), ("batches", BATCH):
        answer = web.post(f"/api/{path}", json=body, headers=KEY)
        assert (answer.status_code, answer.json()["field"]) == (422, "Idempotency-Key")
    assert app.pending_count() == 1

    keyspace.pass_time(86400 + 1)
    run_sync(app.client.blocking.maintain())
    assert ("idempotency" in keyspace.names(), app.status().memory.history) == (False, 0)


@pytest.mark.parametrize("path", ["jobs", "jobs/bulk", "batches"])
def test_a_full_queue_is_429_and_spends_no_key(app, note, web, path):
    run_sync(app.client.blocking.queues.configure("default", max_pending=2))
    app.enqueue_many([note.bind(1), note.bind(2)])

    for headers in {}, KEY:
        answer = web.post(f"/api/{path}", json=REQUESTS[path], headers=headers)
        assert (answer.status_code, answer.json()["error"]) == (429, "QueueFull")
    assert "retry-after" in answer.headers

    assert app.drain() == 2
    assert web.post(f"/api/{path}", json=REQUESTS[path], headers=KEY).status_code == 201


def test_a_reply_that_redis_lost_is_503_and_the_repeat_is_harmless(serve, app, url, namespace, shared_valkey):
    with Proxy(shared_valkey.port) as proxy:
        remote = towline.App(url.replace(str(shared_valkey.port), str(proxy.port)), namespace)
        remote.client.asyncio._transport.timeout = 0.1
        web = serve(create_dashboard(remote, token=TOKEN))
        proxy.lose_reply = lambda request: b"note" in request
        lost = web.post("/api/jobs", json=job(), headers=BEARER | KEY)
        proxy.lose_reply = lambda request: False
        repeat = web.post("/api/jobs", json=job(), headers=BEARER | KEY)

    assert (lost.status_code, lost.json()["error"]) == (503, "OutcomeUnknown")
    assert [each.id for each in app.queue().jobs()] == [repeat.json()["id"]]


def test_redis_away_is_503_with_no_password(serve):
    app = towline.App(f"redis://:hunter2@127.0.0.1:{free_port()}", "shop")
    app.client.asyncio._transport.timeout = 0.01
    web = serve(create_dashboard(app, token=TOKEN))

    answers = web.post("/api/jobs", json=job(), headers=BEARER), web.get("/queues", headers=BEARER)

    assert [(each.status_code, "hunter2" in each.text) for each in answers] == [(503, False)] * 2
    assert "Redis is away" in answers[1].text


DEEP = {"a": []}
for _ in range(70):
    DEEP = {"a": DEEP}

WRONG = [
    ("jobs", {}, "job"),
    ("jobs", [], "body"),
    ("jobs", {"job": "a b"}, "job"),
    ("jobs", {"job": 1}, "job"),
    ("jobs", job(queue="a}b"), "queue"),
    ("jobs", job(queue=""), "queue"),
    ("jobs", job(arguments={"password": "hunter2"}), "arguments"),
    ("jobs", {"job": "a", "args": [1]}, "args"),
    ("jobs", {"job": "a", "args": "redis://:hunter2@host"}, "args"),
    ("jobs", {"job": "a", "args": DEEP}, "args"),
    ("jobs", job(delay=-1), "delay"),
    ("jobs", job(delay=True), "delay"),
    ("jobs", job(delay="5"), "delay"),
    ("jobs", job(keep=0), "keep"),
    ("jobs", job(priority=101), "priority"),
    ("jobs", job(priority=1.5), "priority"),
    ("jobs", job(at="2030-01-01T00:00:00"), "at"),
    ("jobs", job(at=1900000000), "at"),
    ("jobs", job(at="2030-01-01T00:00:00Z", delay=1), "at"),
    ("jobs/bulk", {"jobs": []}, "jobs"),
    ("jobs/bulk", {"jobs": [job()] * 1001}, "jobs"),
    ("jobs/bulk", {"jobs": [job(), job(timeout=0)]}, "jobs[1].timeout"),
    ("jobs/bulk", {"jobs": [job(), {"job": "a", "args": DEEP}]}, "jobs[1].args"),
    ("batches", {"jobs": []}, "queue"),
    ("batches", BATCH | {"maxFailures": 1}, "maxFailures"),
    ("batches", BATCH | {"name": "a\nb"}, "name"),
    ("batches", BATCH | {"name": "a\N{NO-BREAK SPACE}b"}, "name"),
    ("batches", BATCH | {"jobs": [{}]}, "jobs[0].job"),
    ("batches", BATCH | {"jobs": [job(after=["nobody"])]}, "jobs"),
    ("chains", {"queue": "default", "steps": []}, "steps"),
]
GARBLED = [
    (b"", "body"),
    (b"{", "body"),
    (b"\xff\xfe\xfd", "body"),
    (b"[" * 100_000, "body"),
    (b'{"job": "a", "args": {"a": %b}}' % (b"[" * 5000 + b"]" * 5000), "args"),
    (b'{"job": %b}' % (b"[" * 5000 + b"]" * 5000), "job"),
    (b'{"job": "a", "args": {"a": NaN}}', "args"),
    (b'{"job": "a", "args": {"a": "\\ud800"}}', "args"),
    (b'{"job": "\\ud800"}', "job"),
    (b'{"job": "a", "\\ud800": 1}', "body"),
    (b'{"job": "a", "delay": NaN}', "delay"),
]


@pytest.mark.parametrize("key", [{}, KEY])
def test_a_wrong_request_names_its_field_and_enqueues_nothing(web, keyspace, key):
    as_json = key | {"Content-Type": "application/json"}
    answers = [(web.post(f"/api/{path}", json=body, headers=key), field) for path, body, field in WRONG]
    answers += [(web.post("/api/jobs", content=body, headers=as_json), field) for body, field in GARBLED]
    answers += [
        (web.post("/api/jobs", data={"job": "a"}, headers=key), "body"),
        (web.post("/api/jobs", json=job("x" * (1 << 20)), headers=key), "args"),
        (web.post("/api/jobs", json=job(), headers={"Idempotency-Key": "k" * 256}), "Idempotency-Key"),
    ]

    for answer, field in answers:
        assert answer.is_client_error, answer.request.content[:100]
        assert answer.json()["field"] == field, answer.text
        assert "hunter2" not in answer.text
    assert keyspace.names() == []


def test_arguments_that_are_too_large_are_413_wherever_they_stand(web):
    large = job("x" * (1 << 20))
    bodies = {
        "jobs": large,
        "jobs/bulk": {"jobs": [large]},
        "batches": BATCH | {"then": [large]},
        "chains": {"queue": "default", "steps": [large]},
    }

    assert [web.post(f"/api/{path}", json=body).status_code for path, body in bodies.items()] == [413] * 4


def test_the_openapi_document_describes_the_calls(get):
    document = get("openapi.json")
    enqueue = document["paths"]["/api/jobs"]["post"]

    assert [each["name"] for each in enqueue["parameters"]] == ["Idempotency-Key"]
    assert (enqueue["security"], set(enqueue["responses"])) == (
        [{"HTTPBearer": []}],
        {"200", "201", "4XX", "503"},
    )
    assert {"jobs", "allowFailures"} <= document["components"]["schemas"]["NewBatch"]["properties"].keys()
