"""Writing an ONNX graph as arithmetic."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

_OPERATORS = {"": 17, "ai.onnx.ml": 2}
_IR_VERSION = 8


@dataclass
class Graph:
    """Inner names start with a space, which no column's name does."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[onnx.TensorProto] = field(default_factory=list)
    inputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    outputs: list[onnx.ValueInfoProto] = field(default_factory=list)

    def input(self, name: str, dtype: DTypeLike) -> "Tensor":
        self.inputs.append(helper.make_tensor_value_info(name, _code(dtype), ["rows"]))
        return Tensor(self, name, np.dtype(dtype))

    def output(self, name: str, tensor: "Tensor", *width: int) -> None:
        self.nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        shape: list[str | int] = ["rows", *width]
        self.outputs.append(helper.make_tensor_value_info(name, _code(tensor.dtype), shape))

    def constant(self, value: Any, dtype: DTypeLike) -> "Tensor":
        name = f" constant {len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return Tensor(self, name, np.dtype(dtype))

    def integers(self, value: Any) -> "Tensor":
        return self.constant(value, np.int64)

    def model(self) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "qtriage", self.inputs, self.outputs, self.constants)
        operators = [helper.make_opsetid(*pair) for pair in _OPERATORS.items()]
        return helper.make_model(
            graph, opset_imports=operators, ir_version=_IR_VERSION, producer_name="qtriage"
        )


@dataclass(frozen=True, eq=False)
class Tensor:
    graph: Graph
    name: str
    dtype: np.dtype[Any]

    def op(
        self, operator: str, *others: Any, gives: DTypeLike | None = None, **attributes: Any
    ) -> "Tensor":
        """`operator` on this tensor and the others, of which constants take this one's type."""
        graph, name = self.graph, f" node {len(self.graph.nodes)}"
        inputs = [self.name, *(self._like(other).name for other in others)]
        graph.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return Tensor(graph, name, self.dtype if gives is None else np.dtype(gives))

    def __add__(self, other: Any) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.op("Mul", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.op("MatMul", other)

    def test(self, operator: str, *others: Any) -> "Tensor":
        return self.op(operator, *others, gives=bool)

    def cast(self, dtype: DTypeLike) -> "Tensor":
        return self.op("Cast", gives=dtype, to=_code(dtype))

    def clip(self, low: Any, high: Any) -> "Tensor":
        return self.op("Max", low).op("Min", high)

    def columns(self, numbers: Any) -> "Tensor":
        return self.op("Gather", self.graph.integers(numbers), axis=1)

    def reshape(self, *shape: int) -> "Tensor":
        return self.op("Reshape", self.graph.integers(shape))

    def reduce(self, operator: str) -> "Tensor":
        """Over each row, to one column."""
        if operator == "ReduceSum":
            return self.op(operator, self.graph.integers([1]))
        return self.op(operator, axes=[1])

    def argmax(self) -> "Tensor":
        return self.op("ArgMax", gives=np.int64, axis=1)

    def unless(self, condition: "Tensor", other: Any) -> "Tensor":
        """`other` where the condition holds, and this tensor elsewhere."""
        return condition.op("Where", self._like(other), self, gives=self.dtype)

    def _like(self, value: Any) -> "Tensor":
        return value if isinstance(value, Tensor) else self.graph.constant(value, self.dtype)


def side_by_side(tensors: list[Tensor]) -> Tensor:
    return tensors[0].op("Concat", *tensors[1:], axis=1)


def _code(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
