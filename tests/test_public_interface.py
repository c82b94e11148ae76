"""The public interface is documented, typed and tested."""

import inspect
import re
from annotationlib import Format
from pathlib import Path
from pkgutil import resolve_name

import pytest
from griffe import DocstringSectionKind as SectionKind

import recrush
from docs import api_reference
from docs.api_reference import get_parameters, iter_members, parse_docstring

ROOT = Path(__file__).parents[1]


def list_callables():
    callables = {}
    for names in api_reference.PUBLIC_NAMES.values():
        for name in names:
            value = resolve_name(name)
            if value is not recrush.RecrushError:
                callables[value.__name__] = value
            members = iter_members(value) if inspect.isclass(value) else []
            callables |= {
                f"{value.__name__}.{member_name}": member
                for member_name, member in members
                if inspect.isfunction(member)
            }
    return callables


CALLABLES = list_callables()


def test_api_reference_is_up_to_date():
    assert (ROOT / "docs/api.md").read_text() == api_reference.render_page(), "Run: make reference"


def test_api_reference_lists_every_exported_name():
    listed = {name for names in api_reference.PUBLIC_NAMES.values() for name in names}

    assert {f"recrush.{name}" for name in recrush.__all__} <= listed


@pytest.mark.parametrize("name", CALLABLES)
def test_every_parameter_is_documented_and_typed(name):
    function = CALLABLES[name]
    sections = {section.kind: section.value for section in parse_docstring(function)}
    parameters = get_parameters(function)

    documented = [item.name.lstrip("*") for item in sections.get(SectionKind.parameters, [])]
    assert documented == [parameter.name for parameter in parameters]
    annotations = [parameter.annotation for parameter in parameters]
    if not inspect.isclass(function):
        return_type = inspect.signature(function, annotation_format=Format.STRING).return_annotation
        assert (SectionKind.returns in sections) == (return_type != "None")
        annotations.append(return_type)
    assert not [annotation for annotation in annotations if re.search(r"\bAny\b", annotation)]


@pytest.mark.parametrize("name", CALLABLES)
def test_signature_can_be_inspected(name):
    assert inspect.signature(CALLABLES[name])


def test_every_public_method_is_called_in_a_test():
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    method_names = {name.rpartition(".")[2] for name in CALLABLES}

    assert [name for name in sorted(method_names) if not re.search(rf"\b{name}\(", source)] == []
