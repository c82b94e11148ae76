"""A builder of ONNX graphs with NumPy's operators, for arrays whose shapes depend on the data.

PyTorch's exporter traces such shapes slowly, and has no hash table and no unsigned shift.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

OPSET_VERSION = 20
ML_DOMAIN = "ai.onnx.ml"
ML_OPSET_VERSION = 2
IR_VERSION = 10
NAME_PREFIX = "text/"  # avoids the names in a traced graph
END_INDEX = np.iinfo(np.int64).max

type Operand = Value | np.ndarray | np.generic | float


class GraphBuilder:
    """Collects the inputs, constants and nodes of one graph."""

    def __init__(self) -> None:
        """Create an empty graph."""
        self._graph = onnx.GraphProto(name="text")
        self._small_constants: dict[tuple[object, ...], Value] = {}

    def add_input(self, name: str, dtype: DTypeLike, shape: Sequence[str | int]) -> Value:
        """Return a new input. A string in `shape` names a dynamic axis."""
        self._graph.input.append(helper.make_tensor_value_info(name, _get_type_id(dtype), shape))
        return Value(self, name, np.dtype(dtype))

    def add_constant(self, values: object, dtype: DTypeLike | None = None) -> Value:
        """Return `values` as a constant. A uint64 hash converted to int64 keeps its bits."""
        array = np.asarray(values)
        array = array if dtype is None else array.astype(dtype)
        name = f"{NAME_PREFIX}constant_{len(self._graph.initializer)}"
        constant = Value(self, name, array.dtype)
        if array.size == 1:
            key = (array.dtype, array.shape, array.tobytes())
            if self._small_constants.setdefault(key, constant) is not constant:
                return self._small_constants[key]
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return constant

    def add_node(
        self,
        operator: str,
        inputs: Sequence[Value],
        dtypes: Sequence[DTypeLike],
        attributes: Mapping[str, object],
    ) -> list[Value]:
        """Return the outputs of a new node, which have `dtypes`."""
        name = f"{NAME_PREFIX}{operator}_{len(self._graph.node)}"
        outputs = [
            Value(self, f"{name}:{index}", np.dtype(dtype)) for index, dtype in enumerate(dtypes)
        ]
        node = self._graph.node.add(op_type=operator, name=name)
        node.domain = ML_DOMAIN if operator == "LabelEncoder" else ""
        node.input.extend(value.name for value in inputs)
        node.output.extend(value.name for value in outputs)
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):  # `make_attribute` checks each element, slowly
                node.attribute.add(name=key, type=onnx.AttributeProto.INTS, ints=value.tolist())
            else:
                node.attribute.append(helper.make_attribute(key, value))
        return outputs

    def build_model(self, outputs: Mapping[str, Value]) -> onnx.ModelProto:
        """Return the graph as a model whose outputs have the names in `outputs`."""
        opsets = [
            helper.make_opsetid("", OPSET_VERSION),
            helper.make_opsetid(ML_DOMAIN, ML_OPSET_VERSION),
        ]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=IR_VERSION)
        for name, value in outputs.items():
            model.graph.node.append(helper.make_node("Identity", [value.name], [name]))
            type_id = _get_type_id(value.dtype)
            model.graph.output.append(helper.make_tensor_value_info(name, type_id, None))
        return model


@dataclass(frozen=True, eq=False)
class Value:
    """An array in a graph. Each operation adds a node, and integer arithmetic wraps around.

    A constant operand takes the dtype of the value. Other operands must have it already.
    """

    builder: GraphBuilder
    name: str
    dtype: np.dtype

    def apply(
        self,
        operator: str,
        *operands: Operand,
        dtype: DTypeLike | None = None,
        **attributes: object,
    ) -> Value:
        """Return the output of the ONNX `operator`, whose first input is this value."""
        inputs = [self, *map(self.convert, operands)]
        return self.builder.add_node(operator, inputs, [dtype or self.dtype], attributes)[0]

    def convert(self, operand: Operand) -> Value:
        """Return `operand` as a value of this graph."""
        if isinstance(operand, Value):
            return operand
        return self.builder.add_constant(operand, self.dtype)

    def __add__(self, other: Operand) -> Value:
        """Add `other`."""
        return self.apply("Add", other)

    def __sub__(self, other: Operand) -> Value:
        """Subtract `other`."""
        return self.apply("Sub", other)

    def __mul__(self, other: Operand) -> Value:
        """Multiply by `other`."""
        return self.apply("Mul", other)

    def __truediv__(self, other: Operand) -> Value:
        """Divide floats by `other`."""
        return self.apply("Div", other)

    def __lt__(self, other: Operand) -> Value:
        """Return the mask of the elements below `other`."""
        return self.apply("Less", other, dtype=bool)

    def __gt__(self, other: Operand) -> Value:
        """Return the mask of the elements above `other`."""
        return self.apply("Greater", other, dtype=bool)

    def __le__(self, other: Operand) -> Value:
        """Return the mask of the elements that are at most `other`."""
        return self.apply("LessOrEqual", other, dtype=bool)

    def __ge__(self, other: Operand) -> Value:
        """Return the mask of the elements that are at least `other`."""
        return self.apply("GreaterOrEqual", other, dtype=bool)

    def __and__(self, other: Value) -> Value:
        """Return the intersection of two masks."""
        return self.apply("And", other)

    def __invert__(self) -> Value:
        """Return the complement of a mask."""
        return self.apply("Not")

    def __rshift__(self, bit_count: int) -> Value:
        """Shift int64 values as if they were unsigned."""
        shifted = self.astype(np.uint64).apply("BitShift", bit_count, direction="RIGHT")
        return shifted.astype(np.int64)

    def __getitem__(self, index: Value | slice) -> Value:
        """Select along the first axis by indices or a slice, or from the flat array by a mask."""
        if isinstance(index, slice):
            return self.slice_axis(0, index.start or 0, index.stop or END_INDEX)
        return self.apply("Compress" if index.dtype == bool else "Gather", index)

    def equals(self, other: Operand) -> Value:
        """Return the mask of the elements that equal `other`."""
        return self.apply("Equal", other, dtype=bool)

    def astype(self, dtype: DTypeLike) -> Value:
        """Convert the elements to `dtype`."""
        return self.apply("Cast", dtype=np.dtype(dtype), to=_get_type_id(dtype))

    def clip(self, *, min: float | None = None, max: float | None = None) -> Value:
        """Limit the elements to a range."""
        value = self if min is None else self.apply("Max", min)
        return value if max is None else value.apply("Min", max)

    def where(self, mask: Value, other: Operand) -> Value:
        """Return the elements where `mask` is true, and `other` elsewhere."""
        return mask.apply("Where", self, self.convert(other), dtype=self.dtype)

    def cumsum(self, axis: int = 0) -> Value:
        """Return the cumulative sums along `axis`."""
        return self.apply("CumSum", self._add_indices(axis))

    def slice_axis(self, axis: int, start: int, end: int = END_INDEX) -> Value:
        """Return the range from `start` to `end` of `axis`."""
        return self.apply("Slice", *(self._add_indices([value]) for value in (start, end, axis)))

    def reshape(self, *shape: int) -> Value:
        """Return the elements in `shape`, of which one size may be -1."""
        return self.apply("Reshape", self._add_indices(list(shape)))

    def append(self, other: Operand) -> Value:
        """Return this vector followed by `other`."""
        return self.apply("Concat", other, axis=0)

    def to_column(self) -> Value:
        """Return a vector as a matrix with one column."""
        return self.apply("Unsqueeze", self._add_indices([1]))

    def get_shape(self, start: int = 0, end: int = 1) -> Value:
        """Return the sizes of a range of axes as a vector. By default, that is the length."""
        return self.apply("Shape", dtype=np.dtype(np.int64), start=start, end=end)

    def enumerate_rows(self) -> Value:
        """Return the indices of the first axis."""
        length = self.get_shape().apply("Squeeze")
        return length.convert(0).apply("Range", length, 1)

    def shift_forward(self, first_value: int) -> Value:
        """Return the predecessor of each element of a vector."""
        return self.convert(np.array([first_value])).append(self[:-1])

    def index_table(self, table: np.ndarray, dtype: DTypeLike | None = None) -> Value:
        """Return the rows of the constant `table` that these indices select."""
        return self.builder.add_constant(table, dtype)[self]

    def find_indices(self, keys: np.ndarray) -> Value:
        """Return the index of each element in the distinct `keys`, or `len(keys)` if absent."""
        if not len(keys):
            return self * 0
        return self.apply(
            "LabelEncoder",
            keys_int64s=keys.astype(np.int64),
            values_int64s=np.arange(len(keys)),
            default_int64=len(keys),
        )

    def find_unique(self) -> list[Value]:
        """Return the outputs of `np.unique` with all options, in the order of first occurrence."""
        return self.builder.add_node("Unique", [self], [np.int64] * 4, {"sorted": 0})

    def _add_indices(self, indices: int | list[int]) -> Value:
        return self.builder.add_constant(indices, np.int64)


@dataclass(frozen=True)
class Segments:
    """A partition of the elements of an array. Sums are sequential, so no batch changes them."""

    ids: Value  # (element,)
    count: Value  # (1,)

    @classmethod
    def from_start_mask(cls, is_start: Value) -> Self:
        """Return consecutive segments. The first element of `is_start` must be true."""
        start_counts = is_start.astype(np.int64).cumsum()
        return cls(start_counts - 1, start_counts[-1:])

    @classmethod
    def from_lengths(cls, lengths: Value) -> Self:
        """Return consecutive segments of `lengths`, which may include 0."""
        ends = lengths.cumsum()
        end_counts = Segments(ends, ends[-1:] + 1).count_elements()
        return cls(end_counts.cumsum()[:-1], lengths.get_shape())

    def select(self, index: Value) -> Self:
        """Return the same segments, for the elements that indices or a mask select."""
        return type(self)(self.ids[index], self.count)

    def reduce(self, values: Value, reduction: str = "add") -> Value:
        """Reduce the vector `values` over each segment with "add" or "max", starting from 0."""
        zeros = values.convert(0).apply("Expand", self.count)
        return zeros.apply("ScatterElements", self.ids, values, reduction=reduction)

    def sum_rows(self, values: Value) -> Value:
        """Sum the rows of the matrix `values` over each segment."""
        shape = self.count.append(values.get_shape(1, 2))
        indices = self.ids.to_column().apply("Expand", values.get_shape(0, 2))
        zeros = values.convert(0).apply("Expand", shape)
        return zeros.apply("ScatterElements", indices, values, reduction="add")

    def count_elements(self) -> Value:
        """Return the size of each segment."""
        return self.reduce(self.ids.convert(1).apply("Expand", self.ids.get_shape()))


def prepend_graph(model: onnx.ModelProto, prefix: onnx.ModelProto) -> None:
    """Replace the inputs of `model` that `prefix` computes with the nodes and inputs of that."""
    graph = model.graph
    computed_names = {output.name for output in prefix.graph.output}
    inputs = [
        *prefix.graph.input,
        *(spec for spec in graph.input if spec.name not in computed_names),
    ]
    nodes = [*prefix.graph.node, *graph.node]
    graph.ClearField("input")
    graph.ClearField("node")
    graph.input.extend(inputs)
    graph.node.extend(nodes)
    graph.initializer.extend(prefix.graph.initializer)
    model.opset_import.append(helper.make_opsetid(ML_DOMAIN, ML_OPSET_VERSION))


def _get_type_id(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
