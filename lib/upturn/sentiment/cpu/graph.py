"""A BERT classifier as an ONNX graph, from embedded texts of one length to their class probabilities."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from upturn.sentiment.cpu.int8 import Floats, Inputs, quantise, smoothing

# ONNX Runtime's own operators.
_CONTRIB = {"BiasGelu", "FastGelu", "FusedMatMul", "MatMulIntegerToFloat", "MultiHeadAttention"}
_LAST_AXIS = np.array([-1])
# A product, and the bias that is still to be added to it. The next operator often does that for nothing.
_Unbiased = tuple[str, Floats]


def build_graph(model: Any, inputs: Mapping[Any, Inputs]) -> bytes:
    """The dense layers that are keys of `inputs` run in 8-bit integers, and the rest in full precision."""
    graph, body = _Graph(inputs), model.base_model
    hidden = graph.normalise("embedded", body.embeddings.LayerNorm)
    layers, readout = body.encoder.layer, getattr(model, "readout", None)
    depth = readout.depth if readout else 0
    middle = graph.through(layers[:depth], hidden)
    hidden = graph.first_token(layers[-1], graph.through(layers[depth:-1], middle))

    head = model.classifier
    first, second = (body.pooler.dense, head) if model.config.model_type == "bert" else (head.dense, head.out_proj)
    pooled = graph.op("Tanh", graph.op("Add", *graph.dense(hidden, first)))
    probabilities = graph.op("Softmax", graph.op("Add", *graph.dense(pooled, second)))
    if readout:
        read = graph.op("Concat", hidden, graph.op("ReduceMean", middle, np.array([1])), axis=-1)
        probabilities = graph.op("Concat", probabilities, graph.op("Add", *graph.dense(read, readout)), axis=-1)

    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("embedded", probabilities)]
    whole = helper.make_graph(graph.nodes, "classifier", ends[0], ends[1], graph.constants)
    operators = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(whole, opset_imports=operators, ir_version=8).SerializeToString())


def quantisable(model: Any) -> list[Any]:
    """The dense layers that see every token. `query` stands for the query, key and value, which run as one."""
    parts = ("attention.self.query", "attention.output.dense", "intermediate.dense", "output.dense")
    return [layer.get_submodule(part) for layer in model.base_model.encoder.layer[:-1] for part in parts]


def array(parameter: Any) -> Floats:
    return np.asarray(parameter.detach().numpy())


class _Graph:
    def __init__(self, inputs: Mapping[Any, Inputs]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._inputs = inputs

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """Add a node, and name its result. An operand is another's name, or a constant."""
        return self._node(kind, operands, 1, attributes)[0]

    def through(self, layers: Iterable[Any], hidden: str) -> str:
        for layer in layers:
            hidden = self.finish_layer(layer, self.attend(layer.attention.self, hidden), hidden)
        return hidden

    def first_token(self, layer: Any, hidden: str) -> str:
        """A head reads each text's first token only, so the last layer need produce no other."""
        token = self.op("Gather", hidden, np.array([0]), axis=1)
        return self.finish_layer(layer, self.attend_from_one(layer.attention.self, token, hidden), token)

    def attend(self, attention: Any, hidden: str) -> str:
        together, biases = self.dense(hidden, attention.query, attention.key, attention.value)
        query, key, value = self._node("Split", (together,), 3, {"axis": -1, "num_outputs": 3})
        return self.op("MultiHeadAttention", query, key, value, biases, num_heads=attention.num_attention_heads)

    def attend_from_one(self, attention: Any, asking: str, hidden: str) -> str:
        """For one token, it is less work to take its query back through the weights than to make all the keys.

        The values are likewise made after the mixing. The keys' bias moves every score alike, and so drops out.
        """
        heads, width = attention.num_attention_heads, attention.attention_head_size
        to_keys, to_values = (array(part.weight).reshape(heads, width, -1) for part in (attention.key, attention.value))
        query = self.op("Reshape", self.op("Add", *self.dense(asking, attention.query)), np.array([0, heads, width]))
        sought = self.op("Einsum", query, to_keys / np.float32(width**0.5), equation="bhw,hwc->bhc")
        shares = self.op("Softmax", self.op("FusedMatMul", sought, hidden, transB=1))
        mixed = self.op("Einsum", self.op("MatMul", shares, hidden), to_values.swapaxes(1, 2), equation="bhc,hcw->bhw")
        return self.op("Add", self.op("Reshape", mixed, np.array([0, 1, -1])), array(attention.value.bias))

    def finish_layer(self, layer: Any, context: str, hidden: str) -> str:
        attended = self._residual(self.dense(context, layer.attention.output.dense), hidden, layer.attention.output)
        # GELU's tanh form is quicker, and differs by less than rounding to 8 bits does.
        gelu = "FastGelu" if layer.output.dense in self._inputs else "BiasGelu"
        widened = self.op(gelu, *self.dense(attended, layer.intermediate.dense))
        return self._residual(self.dense(widened, layer.output.dense, after_gelu=True), attended, layer.output)

    def normalise(self, hidden: str, norm: Any) -> str:
        return self.op("LayerNormalization", hidden, array(norm.weight), array(norm.bias), epsilon=norm.eps)

    def dense(self, hidden: str, *layers: Any, after_gelu: bool = False) -> _Unbiased:
        """Several layers on one input are one product.

        Each token is scaled by its own largest value, so nothing is clipped, and no score depends on the batch.
        """
        weight = np.concatenate([array(layer.weight) for layer in layers]).T
        bias = np.concatenate([array(layer.bias) for layer in layers])
        if (inputs := self._inputs.get(layers[0])) is None:
            return self.op("MatMul", hidden, weight), bias

        bias = bias + inputs.mean @ weight
        if after_gelu:
            # GELU never goes below -0.17, so few of the 256 steps need lie below zero.
            integers, scales = quantise(weight)
            # What rounding the weights adds to an average token is taken off again.
            bias -= inputs.mean @ integers * scales
            largest = self.op("Max", self.op("ReduceMax", hidden, _LAST_AXIS), np.float32(2))
            step, zero = np.float32(1 / 235), np.uint8(20)
        else:
            factors = smoothing(weight, inputs)
            integers, scales = quantise(weight * factors[:, None])
            hidden = self.op("Mul", self.op("Sub", hidden, inputs.mean), 1 / factors)
            largest = self.op("Max", self.op("ReduceMax", self.op("Abs", hidden), _LAST_AXIS), np.float32(1e-8))
            step, zero = np.float32(1 / 127), np.uint8(128)
        rounded = self.op("QuantizeLinear", self.op("Mul", hidden, self.op("Reciprocal", largest)), step, zero)
        return self.op("Mul", self.op("MatMulIntegerToFloat", rounded, integers, step, scales, zero), largest), bias

    def _residual(self, product: _Unbiased, residual: str, block: Any) -> str:
        return self.normalise(self.op("Add", self.op("Add", *product), residual), block.LayerNorm)

    def _node(self, kind: str, operands: tuple[Any, ...], results: int, attributes: dict[str, Any]) -> list[str]:
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        outputs = [f"{kind}_{len(self.nodes)}_{index}" for index in range(results)]
        domain = "com.microsoft" if kind in _CONTRIB else ""
        self.nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}"))
        return self.constants[-1].name
