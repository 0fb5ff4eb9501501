"""The manual is true: its programs run, its manifests apply, its links hold, and it leaves nothing out."""

import re
import shutil
import subprocess
import sys
import types

import pytest
import yaml

from dev import reference
from dev.manual import PAGES, anchor_of, blocks_of
from dev.tools import ROOT
from towline.store.keys import PATTERNS


def blocks(language):
    return [
        pytest.param(block.text, id=f"{page.relative_to(ROOT)}-{number}")
        for page in PAGES
        for number, block in enumerate(blocks_of(page.read_text()))
        if block.language == language
    ]


def manifests():
    files = [
        pytest.param(path.read_text(), id=str(path.relative_to(ROOT)))
        for path in ROOT.glob("examples/**/*.yaml")
    ]
    return [
        each
        for each in sorted(files, key=lambda it: it.id) + blocks("yaml")
        if "apiVersion: towline.dev/" in each.values[0]
    ]


@pytest.mark.parametrize("code", [each for each in blocks("python") if "django" not in each.id])
def test_a_program_runs(code, monkeypatch, tmp_path):
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    monkeypatch.setenv("TOWLINE_URL", "memory://")
    monkeypatch.chdir(tmp_path)

    exec(code, vars(module))

    if app := getattr(module, "app", None):
        app.drain(raise_errors=True)
        assert app.failed.list() == ()
        app.close()


def test_the_django_page_works_in_the_example_project(tmp_path):
    project = shutil.copytree(ROOT / "examples/django_shop", tmp_path / "project")
    (project / "shop/settings.py").write_text(
        'INSTALLED_APPS = ["towline.django", "orders"]\n'
        'DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}}\n'
    )
    session = ["from orders.jobs import *"]
    for code in (each.values[0] for each in blocks("python") if "django" in each.id):
        if file := re.match(r"# (\S+\.py)", code):
            (project / file[1]).write_text(code)
        else:
            session.append(code)
    session.append("charge.enqueue(order.id); app.drain(raise_errors=True); print(Order.objects.get().paid)")

    for command in (["migrate"], ["shell", "--command", "\n".join(session)]):
        argv = [sys.executable, "manage.py", *command]
        output = subprocess.check_output(argv, cwd=project, env={"TOWLINE_URL": "memory://"}, text=True)

    assert output.endswith("True\n")


@pytest.fixture(scope="module")
def kubectl(api_server):
    api_server.kubectl("apply", "--filename", ROOT / "crds")
    api_server.kubectl("wait", "--for=condition=Established", "--filename", ROOT / "crds")
    return api_server.kubectl


@pytest.mark.parametrize("text", manifests())
def test_a_manifest_applies(kubectl, text):
    ours = [each for each in yaml.safe_load_all(text) if each["apiVersion"].startswith("towline.dev/")]
    for manifest in ours:
        manifest["metadata"].pop("namespace", None)
        assert "dry run" in kubectl.apply(manifest, "--dry-run=server")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return set(map(anchor_of, headings))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_index_lists_every_page_as_the_site_does():
    listed = re.findall(r"\]\(([\w/-]+\.md)\)", (ROOT / "docs/README.md").read_text())
    on_site = re.findall(r"- ([\w/-]+\.md)", (ROOT / "mkdocs.yml").read_text())

    assert ["README.md", *listed] == on_site
    assert sorted(on_site) == sorted(
        str(page.relative_to(ROOT / "docs")) for page in ROOT.glob("docs/**/*.md")
    )


def test_the_reference_is_current():
    """If it is not, run `make reference`."""
    for name, text in reference.pages().items():
        assert (reference.FOLDER / name).read_text() == text


def test_every_reason_is_explained():
    source = "".join(
        path.read_text() for folder in ("worker", "operator") for path in ROOT.glob(f"{folder}/**/*.py")
    )
    reasons = set(re.findall(r'\b(?:ready|reconciling|stalled|failed)\(\s*"([A-Z]\w+)"', source))
    manual = "".join(page.read_text() for page in PAGES)

    assert len(reasons) > 30
    assert {reason for reason in reasons if f"`{reason}`" not in manual} == set()


def test_the_key_map_is_whole():
    table = (ROOT / "docs/internals/architecture.md").read_text().partition("## The keys")[2]

    assert re.findall(r"^\| `(.*?)`", table, re.M) == list(PATTERNS.values())
