"""Generate api.md from the docstrings of the public interface, and write it to stdout."""

import inspect
import sys
from annotationlib import Format
from collections.abc import Iterator
from pkgutil import resolve_name

import griffe
from griffe import DocstringSectionKind as SectionKind

HEADER = """\
# Python API reference

`make reference` generates this page from the docstrings. Anything that it does not list is
internal, and can change in any release."""

ESTIMATORS = ["Sieve", "Router", "Ranker", "Autoencoder", "Paraphrase", "ReuseIndex"]
PUBLIC_NAMES = {
    "Estimators": [f"recrush.{name}" for name in ESTIMATORS],
    "Functions and errors": [
        "recrush.load",
        "recrush.open_records",
        "recrush.find_reuse",
        "recrush.RecrushError",
    ],
    "Integrations": [
        "recrush.integrations.sklearn.RecrushClassifier",
        "recrush.integrations.sklearn.RecrushOutlierDetector",
        "recrush.integrations.pyod.RCN",
        "recrush.integrations.batches.BatchScorer",
        "recrush.integrations.datatrove.RecrushFilter",
        "recrush.integrations.onnx.export_onnx",
    ],
}
# Users receive instances of these classes, and do not import them.
RESULT_NAMES = [
    "recrush.calibration.thresholds.Cut",
    "recrush.diagnostics.explanations.Explanation",
    "recrush.diagnostics.explanations.Attribution",
    "recrush.autoencoder.search.Neighbors",
    "recrush.autoencoder.phrases.Phrases",
    "recrush.autoencoder.bitext.MinedPairs",
    "recrush.reuse.result.ReuseResult",
    "recrush.reuse.records.Match",
    "recrush.reuse.records.Summary",
    "recrush.io.documents.document.DocumentError",
]
INTERNAL_RESULT_METHODS = {"compute_keep_mask", "to_record"}


def parse_docstring(member: object) -> list[griffe.DocstringSection]:
    """Return the sections of a Google-style docstring."""
    docstring = griffe.Docstring(inspect.getdoc(member) or "")
    return docstring.parse(
        "google", warnings=False, returns_named_value=False, returns_multiple_items=False
    )


def iter_members(public_class: type) -> Iterator[tuple[str, object]]:
    """Yield the public methods and properties that recrush defines on a class or its bases."""
    members: dict[str, object] = {}
    for base in public_class.__mro__:
        if base.__module__.startswith("recrush"):
            members |= {name: value for name, value in vars(base).items() if name not in members}
    for name, member in members.items():
        is_own_function = inspect.isfunction(member) and member.__module__.startswith("recrush")
        if not name.startswith("_") and (is_own_function or isinstance(member, property)):
            yield name, member


def get_parameters(function: object) -> list[inspect.Parameter]:
    """Return the parameters without `self`, with their annotations as written."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    return [parameter for name, parameter in signature.parameters.items() if name != "self"]


def _format_call(name: str, function: object) -> str:
    parameters = [each.replace(annotation=each.empty) for each in get_parameters(function)]
    return f"```python\n{name}{inspect.Signature(parameters)}\n```"


def _join_lines(text: str) -> str:
    return " ".join(text.split())


def _render_section(section: griffe.DocstringSection) -> str:
    match section.kind:
        case SectionKind.text:
            return "\n\n".join(map(_join_lines, section.value.split("\n\n")))
        case SectionKind.parameters | SectionKind.attributes:
            items = (f"- `{item.name}`: {_join_lines(item.description)}" for item in section.value)
            return "\n".join(items)
        case SectionKind.returns:
            return f"**Returns:** {_join_lines(section.value[0].description)}"
        case SectionKind.raises:
            errors = section.value
            return "\n".join(
                f"**Raises** `{error.annotation}`: {_join_lines(error.description)}"
                for error in errors
            )
        case SectionKind.examples:
            return "\n\n".join(
                f"```pycon\n{text}\n```" if kind is SectionKind.examples else text
                for kind, text in section.value
            )
    raise ValueError(f"Unsupported docstring section: {section.kind}")


def _render_object(name: str, value: object, *, show_call: bool) -> Iterator[str]:
    yield f"### `{name}`"
    if show_call:
        yield _format_call(name.rpartition(".")[2], value)
    yield from map(_render_section, parse_docstring(value))
    if not inspect.isclass(value):
        return
    for member_name, member in iter_members(value):
        if member_name in INTERNAL_RESULT_METHODS:
            continue
        yield f"#### `{value.__name__}.{member_name}`"
        if inspect.isfunction(member):
            yield _format_call(member_name, member)
        yield from map(_render_section, parse_docstring(member))


def render_page() -> str:
    """Return the Markdown of api.md."""
    blocks = [HEADER]
    for title, names in PUBLIC_NAMES.items():
        blocks.append(f"## {title}")
        for name in names:
            value = resolve_name(name)
            blocks += _render_object(name, value, show_call=name != "recrush.RecrushError")
    blocks.append("## Results")
    for value in map(resolve_name, RESULT_NAMES):
        blocks += _render_object(value.__name__, value, show_call=False)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    sys.stdout.write(render_page())
