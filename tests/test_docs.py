import doctest
import inspect
import re
import tomllib
from operator import attrgetter
from pathlib import Path

import pytest

import scquorum as scq

ROOT = Path(__file__).parents[1]
NAMESPACES = [name for name in scq.__all__ if inspect.ismodule(getattr(scq, name))]
PUBLIC = [f"{space}.{name}" for space in NAMESPACES for name in getattr(scq, space).__all__]
PUBLIC += sorted(set(scq.__all__) - {*NAMESPACES, "record"})  # `record` is `stability.record`

NEEDS_EXTRA = {"pp.harmony": "harmonypy", "pp.join_modalities": "mudata", "datasets.simulate_omics": "mudata"}
DOWNLOADS = {"datasets.levine13", "datasets.levine32", "datasets.bodenmiller", "datasets.bodenmiller_files"}


def needs_example(name):
    value = attrgetter(name)(scq)
    return callable(value) and not (inspect.isclass(value) and issubclass(value, BaseException | tuple))


def examples_of(name):
    return doctest.DocTestParser().get_doctest(attrgetter(name)(scq).__doc__, {}, name, None, 0)


def test_api_page_lists_exactly_the_public_names():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^(?:   |\.\. data:: )(\w[\w.]*)$", page, re.MULTILINE)) == sorted(PUBLIC)


@pytest.mark.parametrize("name", [name for name in PUBLIC if needs_example(name)])
def test_example_calls_its_function(name):
    """pytest runs the examples as doctests, bar those that are marked to be skipped."""
    calls = [example for example in examples_of(name).examples if f".{name.split('.')[-1]}(" in example.source]
    assert calls
    assert name in {*NEEDS_EXTRA, *DOWNLOADS} or any(doctest.SKIP not in example.options for example in calls)


@pytest.mark.parametrize("name", NEEDS_EXTRA)
def test_skipped_example_runs_with_its_extra(name, optional):
    optional(NEEDS_EXTRA[name])
    test = examples_of(name)
    for example in test.examples:
        example.options.pop(doctest.SKIP, None)
    assert doctest.DocTestRunner(verbose=False).run(test) == (0, len(test.examples))


def test_readme_links_every_page_and_tutorial_and_nothing_missing():
    links = re.findall(r"\]\(([^)#:]+)[)#]", (ROOT / "README.md").read_text(encoding="utf-8"))
    linked = {ROOT / link for link in links}
    assert [path for path in linked if not path.exists()] == []
    pages = {*ROOT.glob("docs/*.md"), *ROOT.glob("tutorials/*.ipynb")}
    assert {path.name for path in pages - linked} == {"index.md", "changelog.md"}


def test_citation_has_the_package_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
