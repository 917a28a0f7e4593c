"""The whole model, from camera bytes to score, as an ONNX graph."""

import logging
import warnings
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..models import MMDAClassifier


class Deployable(nn.Module):
    """One uint8 batch (B, H, W, 3) of any size for each modality, empty if it is missing, to scores (B,)."""

    blank: Tensor

    def __init__(self, model: MMDAClassifier, image_size: int) -> None:
        super().__init__()
        self.model, self.image_size = model, image_size
        self.register_buffer('blank', model.blank_embeddings())

    def _prepare(self, images: Tensor) -> Tensor:
        images = images.permute(0, 3, 1, 2).float()
        resized = F.interpolate(images, size=(self.image_size,) * 2, mode='bilinear', antialias=True)
        return self.model.data_preprocessor.normalize(resized.round())

    def forward(self, inputs: list[Tensor]) -> Tensor:
        model = self.model
        # A graph has no branches, so each token is looked up in a table of the blank's row and the encoded ones.
        sizes: list[Any] = [images.shape[0] for images in inputs]
        counts = torch.stack([torch.scalar_tensor(size, dtype=torch.int64) for size in sizes])
        table, order = [self.blank], []
        for size in dict.fromkeys(model.image_sizes):
            slots = [slot for slot, own in enumerate(model.image_sizes) if own == size]
            table.append(model.encode(torch.cat([self._prepare(inputs[slot]) for slot in slots]), size))
            order += slots
        starts = (counts[order].cumsum(dim=0) - counts[order])[np.argsort(order).tolist()] + len(inputs)
        batch = reduce(torch.sym_max, sizes)
        present = counts == counts.max()
        rows = torch.where(present, starts + torch.arange(batch)[:, None], torch.arange(len(inputs)))
        scores = model.score(torch.cat(table)[rows], present.expand(batch, -1))
        # Batches of unequal length have no meaning, and NaN passes no threshold.
        return torch.where((present | (counts == 0)).all(), scores, torch.nan)


def trace(model: MMDAClassifier, image_size: int) -> onnx.ModelProto:
    """Every input has an empty default, so callers feed only the modalities that they have."""
    names = list(model.modalities)
    examples = [torch.zeros(2 + slot, 40, 50, 3, dtype=torch.uint8) for slot in range(len(names))]
    free = dict.fromkeys(range(3), torch.export.Dim.DYNAMIC)
    logging.getLogger('torch.onnx').setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action='ignore'):
        program = torch.onnx.export(
            Deployable(model, image_size).eval(),
            (examples,),
            input_names=names,
            output_names=['score'],
            dynamic_shapes=([free for _ in names],),
            opset_version=21,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    # By default large weights are left as expressions, which int8 could not then replace.
    onnxscript.optimizer.optimize(program.model, input_size_limit=2**26, output_size_limit=2**26)
    graph = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    del graph.graph.value_info[:]  # traced with every batch non-empty
    for value in graph.graph.input:
        for axis, name in zip(value.type.tensor_type.shape.dim, ('batch', 'height', 'width'), strict=False):
            axis.dim_param = f'{value.name}_{name}'
        empty = np.zeros((0, image_size, image_size, 3), np.uint8)
        graph.graph.initializer.append(onnx.numpy_helper.from_array(empty, value.name))
    graph.graph.output[0].type.tensor_type.shape.dim[0].dim_param = 'batch'
    return graph


def save(graph: onnx.ModelProto, metadata: dict[str, str], path: Path) -> None:
    onnx.helper.set_model_props(graph, metadata)
    onnx.save(graph, path, format='protobuf')
