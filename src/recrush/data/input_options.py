"""The user's options for reading records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from recrush.data.column_types import SELECTABLE_COLUMN_TYPES
from recrush.data.text_fields import TextFieldSelector
from recrush.errors import RecrushError
from recrush.io.fields import normalize_name

type FieldLike = str | Sequence[str] | InputOptions | None
type ColumnTypesLike = Mapping[str, str] | None


@dataclass(frozen=True)
class InputOptions:
    """Which parts of a record a model reads, and how.

    The CLI passes an instance as the `field` argument of an estimator's methods.

    Attributes:
        fields: The only fields to read. If empty, they are inferred.
        example_fields: The same for the positives and negatives, if their fields differ.
        column_types: Pairs of a column name and the name of a `ColumnType`.
        day_first: How to read dates such as 01/02/2024.
        label_column: The column that holds the labels, which is not a model input.
        option_name: The name of the option that sets `fields`, for error messages.
        fields_apply_to_examples: Whether `fields` selects from the positives and negatives even if
            there is a corpus. `field=` does, and `--field` does not.
    """

    fields: tuple[str, ...] = ()
    example_fields: tuple[str, ...] = ()
    column_types: tuple[tuple[str, str], ...] = ()
    day_first: bool | None = None
    label_column: str | None = None
    option_name: str = "--field"
    fields_apply_to_examples: bool = False

    def __post_init__(self) -> None:
        """Validate `column_types`."""
        for name, column_type in self.column_types:
            if column_type not in SELECTABLE_COLUMN_TYPES:
                raise RecrushError(
                    f"The column {name!r} has the unknown type {column_type!r}. "
                    f"Choose from: {', '.join(SELECTABLE_COLUMN_TYPES)}."
                )
        if self.fields and self.column_types:
            raise RecrushError(
                f"{self.option_name} selects the only fields to read, so it cannot be combined "
                "with column types or dropped columns."
            )

    @classmethod
    def from_arguments(
        cls,
        field: FieldLike,
        columns: ColumnTypesLike = None,
        day_first: bool | None = None,
        label_column: str | None = None,
    ) -> InputOptions:
        """Build the options from an estimator method's arguments.

        If `field` is already an instance, the other arguments override it where they are given.
        """
        if isinstance(field, InputOptions):
            options = field
        else:
            fields = (field,) if isinstance(field, str) else tuple(field or ())
            options = cls(fields, option_name="field=", fields_apply_to_examples=True)
        column_types = tuple((str(name), type_name) for name, type_name in (columns or {}).items())
        return replace(
            options.with_label_column(label_column),
            column_types=column_types or options.column_types,
            day_first=options.day_first if day_first is None else day_first,
        )

    @property
    def named_columns(self) -> tuple[str, ...]:
        """Every column that the user named. They help to detect a file's header."""
        label_columns = (self.label_column,) if self.label_column else ()
        return (*self.fields, *dict(self.column_types), *label_columns)

    def with_label_column(self, label_column: str | None) -> InputOptions:
        """Return a copy with `label_column`, or these options if it is None."""
        return self if label_column is None else replace(self, label_column=label_column)

    def with_example_fields(self) -> InputOptions:
        """Return a copy that reads `example_fields` in place of `fields`."""
        return replace(self, fields=self.example_fields, option_name="--examples-field")

    def is_label_column(self, name: str) -> bool:
        """Return whether `name` matches `label_column`, ignoring case and spacing."""
        if self.label_column is None:
            return False
        return normalize_name(name) == normalize_name(self.label_column)

    def exclude_label_column(self, names: Sequence[str]) -> list[str]:
        """Return `names` without the label column."""
        return [name for name in names if not self.is_label_column(name)]

    def get_field_selector(self, preferred_fields: Sequence[str] = ()) -> TextFieldSelector:
        """Return the text field selector. It tries `preferred_fields` if `fields` is empty."""
        return TextFieldSelector(
            self.fields, tuple(preferred_fields), self.label_column, self.option_name
        )
