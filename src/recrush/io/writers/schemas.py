"""The common schema of an output's tables, which changes none of their values."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from recrush.io.arrow_values import (
    get_struct_fields,
    is_list_type,
    iter_leaf_arrays,
    replace_types,
    to_python_values,
)
from recrush.io.batch import MAX_COLUMNS
from recrush.io.pandas_metadata import TableReader
from recrush.io.writers.typed_columns import (
    create_list_array,
    create_text_array,
    create_union_array,
    get_cell_type,
    get_number_type,
)
from recrush.utils.lazy_imports import pa, pc

_SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"
_WIDE_INDEX_BITS = 32


def merge_schemas(
    schemas: Sequence[pa.Schema], read_tables: TableReader, *, allows_mixed_types: bool
) -> pa.Schema:
    """Return all columns in order of first appearance, each with a type that holds all its values.

    Args:
        schemas: The distinct schemas of the tables.
        read_tables: Yields the tables, for decisions that depend on the values.
        allows_mixed_types: Whether a column of several types stays mixed, as in a spreadsheet.
            Otherwise it is promoted to one of them if no value changes, or else becomes text.
    """
    fields_by_name = _group_fields(schemas)
    column_types = {}
    promoted_types = {}
    for name, input_fields in fields_by_name.items():
        variants = _list_variants(field.type for field in input_fields)
        if allows_mixed_types and len(variants) > 1:
            column_types[name] = get_cell_type()
            continue
        column_types[name] = _merge_types(variants, promote=False)
        if (promoted_type := _merge_types(variants, promote=True)) != column_types[name]:
            promoted_types[name] = promoted_type
    column_types |= _select_lossless_types(promoted_types, read_tables)
    column_types |= _widen_overflowing_dictionaries(column_types, read_tables)

    fields = []
    for name, input_fields in fields_by_name.items():
        is_nullable = len(input_fields) < len(schemas) or any(
            item.nullable for item in input_fields
        )
        metadata = input_fields[0].metadata
        if any(field.metadata != metadata for field in input_fields):
            metadata = None
        fields.append(pa.field(name, column_types[name], is_nullable, metadata))
    return pa.schema(fields, _merge_metadata(schemas, list(fields_by_name)))


def cast_to_schema(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Convert `table` to a schema from `merge_schemas`. Missing columns are null."""
    if table.schema == schema:
        return table
    columns = dict(zip(table.column_names, table.columns, strict=True))
    arrays = [
        _cast_column(columns[field.name], field.type)
        if field.name in columns
        else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema)


def _group_fields(parents: Iterable[pa.Schema | pa.StructType]) -> dict[str, list[pa.Field]]:
    fields_by_name: dict[str, list[pa.Field]] = {}
    for parent in parents:
        for field in parent:
            fields_by_name.setdefault(field.name, []).append(field)
    return fields_by_name


def _merge_metadata(schemas: Sequence[pa.Schema], names: list[str]) -> dict[bytes, bytes] | None:
    """Return the entries on which `schemas` agree."""
    values_by_key: dict[bytes, set[bytes]] = {}
    for schema in schemas:
        for key, value in (schema.metadata or {}).items():
            values_by_key.setdefault(key, set()).add(value)
    metadata = {key: values.pop() for key, values in values_by_key.items() if len(values) == 1}
    # Spark prefers its own entry to the file's schema, so it would not see an added column.
    spark_schema = metadata.pop(_SPARK_SCHEMA_KEY, b"")
    with suppress(ValueError, LookupError, TypeError):
        if [field["name"] for field in json.loads(spark_schema)["fields"]] == names:
            metadata[_SPARK_SCHEMA_KEY] = spark_schema
    return metadata or None


def _iter_columns(
    read_tables: TableReader, names: Collection[str]
) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Yield the columns `names` of each table, in one pass that ends once `names` is empty."""
    tables = read_tables()
    while names and (table := next(tables, None)) is not None:
        for index, name in enumerate(table.column_names):
            if name in names:
                yield name, table.column(index)


def _select_lossless_types(
    candidate_types: dict[str, pa.DataType], read_tables: TableReader
) -> dict[str, pa.DataType]:
    """Return the candidates to which every value can be cast, unlike a 19-digit id to a float."""
    lossless_types = dict(candidate_types)
    for name, column in _iter_columns(read_tables, lossless_types):
        try:
            _cast_column(column, lossless_types[name])
        except pa.ArrowException, OverflowError:
            del lossless_types[name]
    return lossless_types


def _list_variants(types: Iterable[pa.DataType]) -> list[pa.DataType]:
    """Return the distinct types other than null, with each union replaced by its members."""
    variants: list[pa.DataType] = []  # not a set, as some extension types are not hashable
    for data_type in types:
        members = [pa.int64(), pa.float64()] if data_type == get_number_type() else [data_type]
        if pa.types.is_union(data_type):
            members = [field.type for field in data_type]
        variants += [item for item in members if item not in variants and item != pa.null()]
    return variants


def _merge_types(types: Iterable[pa.DataType], *, promote: bool) -> pa.DataType:
    """Return a type that Parquet can store. Only the leaves that conflict become text."""
    variants = _list_variants(types)
    if not variants:
        return pa.null()
    if all(map(pa.types.is_struct, variants)):
        return _merge_struct_types(variants, promote=promote)
    if all(map(is_list_type, variants)):
        value_type = _merge_types((item.value_type for item in variants), promote=promote)
        if len(variants) == 1 and value_type == variants[0].value_type:
            return variants[0]
        is_large = any(map(pa.types.is_large_list, variants))
        return pa.large_list(value_type) if is_large else pa.list_(value_type)
    if len(variants) == 1:
        return variants[0]
    if any(map(pa.types.is_dictionary, variants)):
        value_types = [
            item.value_type if pa.types.is_dictionary(item) else item for item in variants
        ]
        value_type = _merge_types(value_types, promote=promote)
        if all(map(pa.types.is_dictionary, variants)):
            return pa.dictionary(pa.int32(), value_type, all(item.ordered for item in variants))
        return value_type
    return _promote_types(variants) if promote else pa.large_string()


def _merge_struct_types(variants: list[pa.StructType], *, promote: bool) -> pa.DataType:
    types_by_name = {
        name: _merge_types((field.type for field in fields), promote=promote)
        for name, fields in _group_fields(variants).items()
    }
    if not 0 < len(types_by_name) <= MAX_COLUMNS:  # Parquet has no empty struct
        return pa.large_string()
    if len(variants) == 1:
        return pa.struct(field.with_type(types_by_name[field.name]) for field in variants[0])
    return pa.struct(types_by_name)


def _promote_types(variants: list[pa.DataType]) -> pa.DataType:
    """Return the type that most probably holds the values of all `variants`, or else text."""
    if any(map(pa.types.is_decimal, variants)) and any(map(pa.types.is_floating, variants)):
        return pa.large_string()  # Arrow's cast would round the decimals without an error
    if pa.uint64() in variants and all(map(pa.types.is_integer, variants)):
        return pa.uint64()
    # Excel does not distinguish a date from its midnight.
    variants = [pa.timestamp("ms") if pa.types.is_date(item) else item for item in variants]
    try:
        schemas = [pa.schema([("", item)]) for item in variants]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def _widen_index_type(data_type: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(data_type) and data_type.index_type.bit_width < _WIDE_INDEX_BITS:
        return pa.dictionary(pa.int32(), data_type.value_type, data_type.ordered)
    return data_type


def _widen_overflowing_dictionaries(
    column_types: dict[str, pa.DataType], read_tables: TableReader
) -> dict[str, pa.DataType]:
    """Return a wider type for each column that has more categories than its indices address."""
    categories_by_name: dict[str, set[object]] = {
        name: set()
        for name, data_type in column_types.items()
        if replace_types(data_type, _widen_index_type) != data_type
    }
    last_dictionaries: dict[str, pa.Array] = {}
    wide_types = {}
    for name, column in _iter_columns(read_tables, categories_by_name):
        for leaf in iter_leaf_arrays(column):
            is_narrow = _widen_index_type(leaf.type) != leaf.type
            if not is_narrow or leaf.dictionary == last_dictionaries.get(name):
                continue
            last_dictionaries[name] = leaf.dictionary
            categories_by_name[name].update(to_python_values(leaf.dictionary))
            index_type = leaf.type.index_type
            value_bits = index_type.bit_width - pa.types.is_signed_integer(index_type)
            if len(categories_by_name[name]) >= 2**value_bits:
                wide_types[name] = replace_types(column_types[name], _widen_index_type)
                del categories_by_name[name]
                break
    return wide_types


def _cast_column(column: pa.ChunkedArray, data_type: pa.DataType) -> pa.ChunkedArray:
    return pa.chunked_array([_cast_array(chunk, data_type) for chunk in column.chunks], data_type)


def _cast_array(array: pa.Array, data_type: pa.DataType) -> pa.Array:
    if array.type == data_type:
        return array
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), data_type)
    if array.type == get_number_type():
        if data_type == pa.float64():
            return array.storage
        numbers = array.storage.to_pylist()
        values = [int(item) if item is not None and item.is_integer() else item for item in numbers]
        return _cast_array(create_union_array(values), data_type)
    if pa.types.is_union(data_type):
        return create_union_array(to_python_values(array), has_all_members=True)
    if pa.types.is_large_string(data_type) and not pa.types.is_string(array.type):
        return create_text_array(to_python_values(array))
    if pa.types.is_union(array.type):
        members = [_cast_array(array.field(index), data_type) for index in range(len(array.type))]
        return pc.coalesce(*members)
    if pa.types.is_struct(data_type):
        children = dict(zip(array.type.names, get_struct_fields(array), strict=True))
        arrays = [
            _cast_array(children.get(field.name, pa.nulls(len(array))), field.type)
            for field in data_type
        ]
        return pa.StructArray.from_arrays(arrays, fields=list(data_type), mask=array.is_null())
    if is_list_type(data_type) and not pa.types.is_fixed_size_list(data_type):
        lengths = pc.list_value_length(array).fill_null(0).to_numpy()
        elements = _cast_array(array.flatten(), data_type.value_type)
        return create_list_array(data_type, lengths, elements, array.is_null())
    return array.cast(data_type)
