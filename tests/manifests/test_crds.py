import pytest

from dev.tools import ROOT
from towline.manifests import KINDS, crds


def test_the_files_match_the_models():
    on_disk = {path.name: path.read_text() for path in (ROOT / "crds").iterdir()}

    assert on_disk == crds.files(), "Run `python -m towline.manifests.crds crds/`."


def undescribed(schema, path):
    if "description" not in schema:
        yield path
    for name, child in schema.get("items", schema).get("properties", {}).items():
        yield from undescribed(child, f"{path}.{name}")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("part", ["spec", "status"])
def test_kubectl_can_explain_every_field(kind, part):
    (version,) = crds.definition(kind)["spec"]["versions"]

    assert list(undescribed(version["schema"]["openAPIV3Schema"]["properties"][part], part)) == []
