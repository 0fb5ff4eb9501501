"""`towline validate` reads what real kubectl reads, and refuses what a real API server refuses."""

import json
from pathlib import Path

import pytest

from dev.kubectl import CommandError, Kubectl
from dev.resources import batch, chain, external_queue, queue, schedule, template
from towline.validation import files
from towline.validation.findings import Document

HEAD = "apiVersion: towline.dev/v1alpha1\nkind: Batch\nmetadata: {name: b, labels: {read: once}}\n"
SCALARS = """
    NO no No nO y Y n yes on OFF True tRUE ~ null Null NULL 01234 089 -017 00 0o17 0x1F 0X1f 0b11 -0b11 0x
    1.10 1.0 1e3 1E+3 1e-7 1e18 1e20 1e21 1e400 1_000 1__0 _1 1_ .5 .5_0 ._5 5. +1 +.5 -0.0 1:30
    190:20:30.15 2024-01-01 2024-01-01T10:00:00Z 9007199254740993 9223372036854775807
    9223372036854775808 -9223372036854775809 0xffffffffffffffffff 99999999999999999999999
    = << 1,000 1.2.3 ١٢ .e3 inf nan '01' "no" "\\x41\\u00e9\\N" é🐢 a#b
"""
JSON = json.dumps({"apiVersion": "a/v1", "kind": "B", "metadata": {"name": "b", "labels": {"read": "once"}}})

TEXTS = {
    "scalars": HEAD + "spec:\n" + "".join(f"- {scalar}\n" for scalar in SCALARS.split()),
    "keys": HEAD
    + "spec: {n: a, on: b, 1.10: c, 010: d, 1.0e7: e, 0.123456789: f, 2024-01-01: g, 3.0: h, 1e-5: i}",
    "tags": HEAD + "spec: [!!str 1, !!int '3', !!float 3, !!bool yes, !!null '', !!binary aGk=, !own 3, ! 4]",
    "blocks": HEAD + "spec:\n  a: |\n    1\n  b: >-\n    one\n    two\n  c:\n  d: one\n    two\n",
    "merges": HEAD + "a: &a {p: 1, q: 1}\nb: {p: 2, <<: *a, q: 2}\nc: {<<: [{p: 3}, *a]}\nd: {'<<': 1}",
    "anchors": HEAD + "a: &x 1\nb: &x [2]\nc: *x\n&k d: *k",
    "duplicates": HEAD + "spec: {a: 1, a: 2}",
    "documents": f"---\n# a\n{HEAD}--- # b\n\n---  \n{HEAD}...\n---\n",
    "list": json.dumps({"apiVersion": "v1", "kind": "List", "items": [json.loads(JSON)] * 2}, indent="\t"),
    "json": JSON[:-1] + ', "spec": [1.0, 1e3, 1.10, 9223372036854775808, "\\ud83d\\udc22\\/"]}\n' + JSON,
    "braces": "{" + HEAD.strip().replace("\n", ", ") + ", spec: no}",
    "text after ---": f"{HEAD}--- a: b\n",
    "infinity": HEAD + "spec: .inf",
    "null key": HEAD + "spec: {~: 1}",
    "wrong tag": HEAD + "spec: !!int a",
    "unknown alias": f"{HEAD}a: &a 1\n---\n{HEAD}b: *a",
    "tab": HEAD + "spec:\n\ta: 1",
    "directive": "%YAML 1.1\n---\n" + HEAD,
}
FILES = {name: text.encode() for name, text in TEXTS.items()} | {
    "windows": TEXTS["blocks"].replace("\n", "\r\n").encode("utf-8-sig") + f"---\r\n{HEAD}".encode(),
    "utf-16": (HEAD + "spec: é🐢").encode("utf-16"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_read_as_kubectl_reads_it(name):
    Path("file.yaml").write_bytes(FILES[name])
    found = list(files.read(["file.yaml"]))
    refused = any(getattr(each, "severity", None) == "error" for each in found)
    ours = None if refused else [each.body for each in found if isinstance(each, Document)]

    offline = Kubectl(Path("/dev/null"))
    try:
        printed = offline(
            "label", "--local", "--overwrite", "--filename=file.yaml", "read=once", "--output=json"
        )
        theirs = json.loads("[" + printed.replace("\n}\n{", "\n},{") + "]")
    except CommandError:
        theirs = None

    assert json.dumps(ours, sort_keys=True, indent=0) == json.dumps(theirs, sort_keys=True, indent=0)


def named(manifest, **metadata):
    return manifest | {"metadata": {"name": "a", **metadata}}


RANGE = {"first": 1, "last": 9, "size": 2}
ACCEPTED = [
    queue(),
    queue(numWorkers=3.0, suspend=None, commands={"a": {"argv": ["a"], "tries": None}}),
    queue(template=template(env=[{"name": "A", "value": "1"}], pod={"anything": 1})),
    external_queue() | {"spec": None, "status": {"workers": 3}},
    batch("b", {"job": "naïve", "args": None}, {"job": "a", "args": {"a": None}, "range": RANGE}, then=None),
    batch(jobs=[], allowFailures=True, maxFailures=0, **{"finally": [{"job": "a"}]}),
    chain("c", {"batch": {"jobs": [{"job": "a", "each": []}]}}),
    schedule(cron="@daily", catchUp="None"),
    named(batch(), name="a.b-1", labels={"app.kubernetes.io/name": "A_b", "c": ""}, creationTimestamp=None),
    named(batch(), name=None, generateName="import-", annotations={"Example.com/a": "any text"}),
]
REFUSED = [
    queue(processes=9),
    queue(recycle={"aboveMemory": "0Gi"}),
    queue(num_workers=2),
    queue(numWorkers="3"),
    queue(numWorkers=1.5),
    queue(numWorkers=True),
    queue(numWorkers=-1),
    queue(suspend="true"),
    queue(suspend=1),
    queue(queues=["a", "a"]),
    queue(queues=[None]),
    queue(queues=["a\n"]),
    queue(commands={}),
    queue(commands={"a": {"argv": ["sleep", 1]}}),
    queue(windowStrategy="strict"),
    queue(template=template(name="app")),
    queue(template=template() | {"metadata": {"name": "a"}}),
    queue(template=template() | {"metadata": {"labels": {"a": 1}}}),
    external_queue(template=template()),
    batch(queue=None),
    batch(queue=1),
    batch(finally_=[]),
    batch(maxFailures=3),
    batch(mistake=None),
    batch("b", {"job": "a", "args": []}),
    batch("b", {"job": "a", "each": [1]}),
    batch("b", {"job": "a", "range": RANGE | {"size": "2"}}),
    batch("b", {"job": "a", "range": RANGE, "each": []}),
    batch() | {"spec": None},
    batch() | {"queue": "a"},
    chain(steps=[]),
    schedule(everySeconds=None),
    schedule(catchUp=False),
    schedule(run={"job": "a", "chain": {"steps": [{"job": "a"}]}}),
    named(batch(), name=None),
    named(batch(), name="Import"),
    named(batch(), name="import_42"),
    named(batch(), name="a" * 64),
    named(batch(), label={"a": "b"}),
    named(batch(), labels={"a": "two words"}),
    named(batch(), labels={"a b": "c"}),
    named(batch(), labels={"Example.com/a": "c"}),
    named(batch(), annotations={"a": "x" * 300_000}),
]
# kubectl stops at these before it asks the server.
UNDECODABLE = [named(batch(), name=42), named(batch(), labels={"a": 1}), batch() | {"kind": "Batches"}]


def test_it_accepts_what_the_server_accepts(towline, write, kubectl):
    file = write(*ACCEPTED)

    created = kubectl("create", "--dry-run=server", "--filename", file)
    result = towline("validate", "--json", file)

    assert len(created.splitlines()) == len(result.json["resources"]) == len(ACCEPTED)
    assert result.code == 0, result.out


def test_it_refuses_what_the_server_refuses(towline, write, kubectl):
    Path("refused").mkdir()
    for number, manifest in enumerate(REFUSED + UNDECODABLE):
        write(manifest, name=f"refused/{number}.yaml")

    with pytest.raises(CommandError):
        kubectl("create", "--filename=refused")
    found = towline("validate", "--json", "refused").json["findings"]

    assert kubectl.get("towline")["items"] == []
    assert {each["file"] for each in found if each["severity"] == "error"} == set(
        map(str, Path("refused").iterdir())
    )
