"""`towline validate`: where it says a problem is, and what it advises."""

from pathlib import Path

import pytest

from dev.resources import batch, chain, external_queue, queue, schedule
from dev.tools import ROOT

APP = "--app=shop_jobs:app"
HEAD = "apiVersion: towline.dev/v1alpha1\nkind: Batch\nmetadata: {name: b}\n"
RANGE = {"first": 1, "last": 9, "size": 2}


def findings(result, severity="error"):
    return {
        each["field"]: each["message"] for each in result.json["findings"] if each["severity"] == severity
    }


def test_every_example_is_valid(towline):
    result = towline("validate", *ROOT.glob("examples/*/*.yaml"))

    assert result.code == 0, result.out


def test_every_problem_has_its_file_line_document_and_field(towline):
    Path("all.yaml").write_text(
        "apiVersion: towline.dev/v1alpha1\nkind: Queue\nmetadata: {name: q}\nspec:\n"
        '  num_workers: 2\n  concurrency: "3"\n---\n# nothing\n---\nkind: [\n---\n'
        f"{HEAD}spec:\n  jobs:\n    - job: a\n      range: {{first: 2, last: 1, size: 1}}\n"
    )

    result = towline("validate", "all.yaml", "missing.yaml")

    assert result.code == 1
    queue, concurrency, syntax, *others = result.out.splitlines()
    assert queue == (
        "all.yaml:5: error: document 1 (Queue/q): spec.num_workers: "
        'There is no such field. Did you mean "numWorkers"?'
    )
    assert concurrency.endswith('spec.concurrency: "3" is not a whole number. Remove the quotes.')
    assert syntax.startswith("all.yaml:11: error: document 2: This is not YAML")
    assert others == [
        "all.yaml:15: error: document 3 (Batch/b): spec.queue: It is required. Add it.",
        "all.yaml:18: error: document 3 (Batch/b): spec.jobs[0].range.last: must not be less than first.",
        "missing.yaml: error: No such file or directory. Check the path.",
        "6 errors.",
    ]


@pytest.mark.parametrize(
    ("manifest", "field", "advice"),
    [
        (
            chain("c", {"batch": {"jobs": [{"job": "a", "arg": {}}]}}),
            "spec.steps[0].batch.jobs[0].arg",
            '"args"',
        ),
        (queue(commands={"a": {"argv": ["a"], "timeout": 1}}), "spec.commands.a.timeout", '"timeoutSeconds"'),
        (batch() | {"kind": "batch"}, "kind", 'Did you mean "Batch"?'),
        (batch() | {"apiVersion": "batch/v1"}, "apiVersion", "Use towline.dev/v1alpha1"),
        (batch() | {"apiVersion": "towline.io/v1alpha1"}, "apiVersion", "Use towline.dev/v1alpha1"),
        (batch(queue=False), "spec.queue", "Quote it"),
        (batch(then={"job": "a"}), "spec.then", 'Begin each item with "- "'),
        (schedule(cron="61 * * * *"), "spec.cron", "bad minute"),
        (schedule(timeZone="Europe/Berlim"), "spec.timeZone", "Europe/Berlin"),
        (schedule(run={"batch": {"jobs": [{"job": "a", "each": [{}] * 2000}]}}), "spec", "Use a range"),
        (
            batch("b", {"job": "a", "args": {"first": 1}, "range": RANGE}),
            "spec.jobs[0].args",
            "which range sets",
        ),
        (batch("b", {"chain": [{"job": "a"}], "args": {"a": 1}}), "spec.jobs[0].args", "beside chain"),
        (batch("b", {"job": "a", "args": {"a": "x" * 1600_000}}), None, "over etcd's 1.5 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_problem_comes_with_advice(towline, write, manifest, field, advice):
    assert advice in findings(towline("validate", "--json", write(manifest)))[field]


def test_with_an_app_it_checks_names_and_arguments_wherever_they_stand(towline, write):
    rows = {"job": "import_rows", "range": RANGE}
    file = write(
        batch(
            "b",
            rows | {"args": {"country": "NO"}},
            rows | {"args": {"country": False}},
            then=[{"job": "nop"}],
        ),
        chain(
            "c", {"job": "report"}, {"batch": {"jobs": [{"job": "reject", "each": [{"why": ""}, {}, {}]}]}}
        ),
        schedule(run={"job": "record", "args": {"valeu": 1}}),
        external_queue(commands={"report": {"argv": ["true"]}}),
    )

    assert towline("validate", file).out == "4 valid resources.\n"
    found = findings(towline("validate", "--json", APP, file))

    assert found.pop("spec.then[0].job") == 'The application has no job named "nop". Did you mean "noop"?'
    assert "country=False: Input should be a valid string, so quote it" in found.pop("spec.jobs[1].args")
    assert found.pop("spec.steps[1].batch.jobs[0].each[1]").endswith("add it. The same goes for 1 more.")
    assert "so use value" in found.pop("spec.run.args")
    assert not found


def test_it_reads_folders_lists_and_standard_input_and_passes_over_other_kinds(towline, write):
    Path("folder/deeper").mkdir(parents=True)
    other = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": "theirs"}}
    write({"apiVersion": "v1", "kind": "List", "items": [queue(), other]}, name="folder/list.yml")
    write("not: a manifest", name="folder/notes.txt")
    write("not: a manifest", name="folder/deeper/values.yaml")

    result = towline("validate", "--json", "folder", "-", stdin=HEAD + "spec: {queue: q, jobs: []}")

    assert (result.code, result.json["resources"]) == (0, ["Queue/imports", "Batch/b"])
    assert list(findings(result, "note")) == ["items[1]"]


@pytest.mark.parametrize(
    ("args", "warning"),
    [
        ("{zip: 01234}", "kubectl reads 01234 as 668"),
        ("{id: 123456789012345678901}", "as 123456789012345680000"),
        ("{path:a.csv}", "space after the colon"),
        ("{n: 1}", 'reads the key n as "false"'),
        ("{a: 1, a: 2}", '"a" is given twice'),
        (f"{{a: {'x' * 300_000}}}", "--server-side"),
    ],
    ids=lambda value: value[:20],
)
def test_what_kubectl_would_silently_change_is_a_warning(towline, write, args, warning):
    file = write(f"{HEAD}spec: {{queue: q, jobs: [{{job: a, args: {args}}}]}}")

    result = towline("validate", file)

    assert (result.code, towline("validate", "--strict", file).code) == (0, 1)
    assert warning in result.out


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 50}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "holds no manifest"),
        (b"# only a comment\n", "holds no manifest"),
        (b"just words", "is no resource"),
        (b"- kind: Batch", "is no resource"),
        (b"kind: Batch", "apiVersion: It is missing"),
        (HEAD.encode() + b"spec: caf\xe9", ":4: error: The byte 0xe9 is not UTF-8"),
        (HEAD.encode() + b"spec:\n\tqueue: q", "Indent with spaces"),
        (HEAD.encode() + b"spec: \x00", "U+0000"),
        (HEAD.encode() + b"spec: {{ .Values.spec }}", "render the template"),
        (HEAD.encode() + b"spec: &loop [*loop]", "*loop has no &loop"),
        (HEAD.encode() + b"...\n" + HEAD.encode(), "This is not YAML"),
        (HEAD.encode() + b"spec: " + b"[" * 300 + b"]" * 300, "nests over"),
        (b'{"spec": ' + b"[" * 5000 + b"]" * 5000 + b"}", "nest"),
        (ALIASES.encode(), "aliases expand"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_an_error_with_its_cause(towline, content, complaint):
    Path("odd.yaml").write_bytes(content)

    result = towline("validate", "odd.yaml")

    assert result.code == 1
    assert complaint in result.out
