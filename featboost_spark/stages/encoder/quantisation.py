"""Making an 8-bit ONNX graph independent of its batch.

Dynamic quantisation takes one scale for a whole batch, so a text's vector changes with its
neighbours. A scale for each token removes that, and is also closer to the 32-bit model.
"""

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

_STEP, _ZERO, _TINY = "per_token/step", "per_token/zero", "per_token/tiny"
_CONSTANTS = {_STEP: np.float32(1 / 127), _ZERO: np.uint8(128), _TINY: np.float32(1e-12)}
_RUNTIME_OPERATORS = "com.microsoft"


def quantise_per_token(model: ModelProto) -> bool:
    """Rewrite the products that ONNX Runtime's `quantize_dynamic` made. Overwrites `model`.

    Returns whether the graph is now free of scales that depend on the batch.
    """
    graph = model.graph
    makers = {output: node for node in graph.node for output in node.output}
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    nodes: list[NodeProto] = []
    quantised: set[str] = set()
    replaced: set[str] = set()
    for node in graph.node:
        if not (parts := _quantised_product(node, makers)):
            nodes.append(node)
            continue
        quantiser, product, _, scales = parts
        source, result = quantiser.input[0], node.output[0]
        if source not in quantised:
            quantised.add(source)
            nodes += _quantiser(source, opset)
        weights, weights_zero = product.input[1], product.input[3]
        inputs = [f"{source}/bytes", weights, _STEP, scales.input[1], _ZERO, weights_zero]
        unscaled = f"{result}/unscaled"
        nodes += [
            helper.make_node("MatMulIntegerToFloat", inputs, [unscaled], domain=_RUNTIME_OPERATORS),
            helper.make_node("Mul", [unscaled, f"{source}/scale"], [result]),
        ]
        replaced.update(part.output[0] for part in parts)
    if replaced:
        nodes = _without_unused(nodes, replaced)
        del graph.node[:]
        graph.node.extend(nodes)
        graph.initializer.extend(
            numpy_helper.from_array(np.array(value), name) for name, value in _CONSTANTS.items()
        )
        if all(entry.domain != _RUNTIME_OPERATORS for entry in model.opset_import):
            model.opset_import.append(helper.make_opsetid(_RUNTIME_OPERATORS, 1))
    return not any(node.op_type.startswith("DynamicQuantize") for node in nodes)


def _quantised_product(node: NodeProto, makers: dict[str, NodeProto]) -> list[NodeProto] | None:
    """If the node is Cast(MatMulInteger(quantised input, weights)) * (its scale * theirs): the
    quantiser, the integer product, the cast and the product of the scales."""

    def maker(of: NodeProto | None, place: int, kind: str) -> NodeProto | None:
        found = makers.get(of.input[place]) if of is not None else None
        return found if found is not None and found.op_type == kind else None

    if node.op_type != "Mul":
        return None
    cast, scales = maker(node, 0, "Cast"), maker(node, 1, "Mul")
    product = maker(cast, 0, "MatMulInteger")
    quantiser = maker(product, 0, "DynamicQuantizeLinear")
    if cast is None or scales is None or product is None or quantiser is None:
        return None
    if len(product.input) != 4 or scales.input[0] != quantiser.output[1]:
        return None
    return [quantiser, product, cast, scales]


def _quantiser(source: str, opset: int) -> list[NodeProto]:
    """Nodes that divide each token's values by their largest size, and round them to bytes."""
    size, largest, scale, unit = (f"{source}/{name}" for name in ("abs", "max", "scale", "unit"))
    if opset < 18:
        reduction = [helper.make_node("ReduceMax", [size], [largest], axes=[-1])]
    else:  # The axes became an input.
        reduction = [
            helper.make_node("Constant", [], [f"{source}/axes"], value_ints=[-1]),
            helper.make_node("ReduceMax", [size, f"{source}/axes"], [largest]),
        ]
    return [
        helper.make_node("Abs", [source], [size]),
        *reduction,
        helper.make_node("Add", [largest, _TINY], [scale]),
        helper.make_node("Div", [source, scale], [unit]),
        helper.make_node("QuantizeLinear", [unit, _STEP, _ZERO], [f"{source}/bytes"]),
    ]


def _without_unused(nodes: list[NodeProto], replaced: set[str]) -> list[NodeProto]:
    """Copies of the nodes, without the replaced ones that nothing reads any more."""
    read: set[str] = set()
    kept = []
    for node in reversed(nodes):
        if node.output[0] not in replaced or read.intersection(node.output):
            read.update(node.input)
            kept.append(NodeProto.FromString(node.SerializeToString()))
    return kept[::-1]
