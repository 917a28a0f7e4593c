"""Int8 matrix products for the backbone of an exported graph.

ONNX Runtime's own dynamic quantisation scales activations by the whole batch, so a score would depend
on its batch mates. Here each token has its own scale, as each output channel of a weight does.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def _int8_product(node: onnx.NodeProto, weight: np.ndarray) -> tuple[list[onnx.NodeProto], list[TensorProto]]:
    prefix = f'{node.output[0]}_int8_'
    # Seven bits: CPUs without VNNI add pairs of products in 16 bits, which eight would overflow.
    scales = np.maximum(np.abs(weight).max(axis=0), 1e-12) / 63
    constants = {
        'weight': np.round(weight / scales).astype(np.int8),
        'scales': scales.astype(np.float32),
        'last': np.array([-1]),
        'levels': np.float32(127),
        'tiny': np.float32(1e-12),
        'one': np.float32(1),
        'zero': np.uint8(128),
    }
    steps: list[tuple[str, list[str], str, dict]] = [
        ('Abs', ['x'], 'size', {}),
        ('ReduceMax', ['size', 'last'], 'largest', {}),
        ('Max', ['largest', 'tiny'], 'range', {}),
        ('Div', ['range', 'levels'], 'step', {}),
        ('Div', ['x', 'step'], 'scaled', {}),
        ('QuantizeLinear', ['scaled', 'one', 'zero'], 'bytes', {}),
        ('MatMulInteger', ['bytes', 'weight', 'zero'], 'whole', {}),
        ('Cast', ['whole'], 'real', {'to': TensorProto.FLOAT}),
        ('Mul', ['real', 'scales'], 'by_channel', {}),
        ('Mul', ['by_channel', 'step'], 'y', {}),
    ]

    def named(name: str) -> str:
        return {'x': node.input[0], 'y': node.output[0]}.get(name, prefix + name)

    nodes = [
        helper.make_node(op, list(map(named, inputs)), [named(output)], **extra) for op, inputs, output, extra in steps
    ]
    return nodes, [numpy_helper.from_array(np.asarray(value), named(name)) for name, value in constants.items()]


def _int8_kernel(node: onnx.NodeProto, kernel: np.ndarray) -> tuple[list[onnx.NodeProto], list[TensorProto]]:
    """Only stored in 8 bits, as ONNX Runtime folds this when it loads. Small convolutions are faster in fp32."""
    scales = np.maximum(np.abs(kernel).max(axis=(1, 2, 3), keepdims=True), 1e-12) / 127
    whole, real, by_channel, restored = (f'{node.output[0]}_int8_{name}' for name in ('bytes', 'real', 'scales', 'y'))
    node.input[1] = restored
    nodes = [
        helper.make_node('Cast', [whole], [real], to=TensorProto.FLOAT),
        helper.make_node('Mul', [real, by_channel], [restored]),
        node,
    ]
    constants = {whole: np.round(kernel / scales).astype(np.int8), by_channel: scales.astype(np.float32)}
    return nodes, [numpy_helper.from_array(value, name) for name, value in constants.items()]


_REPLACEMENTS = {('MatMul', 2): _int8_product, ('Conv', 4): _int8_kernel}  # by operator and its weight's rank


def quantize(model: onnx.ModelProto) -> None:
    """Replace, in place, the backbone's products and convolutions that have constant weights."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes, in_backbone = [], True
    for node in graph.node:
        in_backbone &= 'blank' not in node.input  # the table of embeddings is where the neck begins
        weight = weights.get(node.input[1]) if in_backbone and len(node.input) > 1 else None
        if weight is not None and (replace := _REPLACEMENTS.get((node.op_type, len(weight.dims)))):
            replacement, constants = replace(node, numpy_helper.to_array(weight))
            nodes += replacement
            graph.initializer.extend(constants)
        else:
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
    del graph.node[:]
    graph.node.extend(nodes)
