"""Validation that also sets the model's thresholds."""

from typing import Any

import torch
from mmengine.dist import all_gather_object, broadcast
from mmengine.runner import ValLoop
from mmpretrain.registry import LOOPS

from ..models.heads.base import labels_of
from .access import bare_model
from .calibration import Embedded, calibrate


@LOOPS.register_module()
class CalibratingValLoop(ValLoop):
    """Embeds the source validation lists once, calibrates the model on them, and scores them with it."""

    @torch.no_grad()
    def run(self) -> dict[str, float]:
        self.runner.call_hook('before_val')
        self.runner.call_hook('before_val_epoch')
        self.runner.model.eval()
        model = bare_model(self.runner)

        batches = []
        for index, batch in enumerate(self.dataloader):
            self.runner.call_hook('before_val_iter', batch_idx=index, data_batch=batch)
            data = model.data_preprocessor(batch)
            batches.append(data | {'inputs': model.embed(data['inputs'], data['present'])})
            self.runner.call_hook('after_val_iter', batch_idx=index, data_batch=batch, outputs=data['data_samples'])

        everything = self._gather(batches)
        calibrate(model, everything)
        for buffer in model.buffers():  # ranks may round differently
            broadcast(buffer)

        for data in batches:
            self.evaluator.process(model(**data, mode='predict'), data)
        metrics = self.evaluator.evaluate(len(everything.tokens))
        metrics['loss'] = _mean_loss(model, everything)
        self.runner.call_hook('after_val_epoch', metrics=metrics)
        self.runner.call_hook('after_val')
        return metrics

    def _gather(self, batches: list[dict[str, Any]]) -> Embedded:
        """All ranks' samples in the dataset's order, less the copies that evened out the ranks."""
        samples = [sample for batch in batches for sample in batch['data_samples']]
        tokens = torch.cat([batch['inputs'] for batch in batches])
        mine = (
            tokens.cpu(),
            torch.cat([batch['present'] for batch in batches]),
            labels_of(samples, torch.device('cpu')),
            torch.tensor([sample.domain_id for sample in samples]),
        )
        size = len(self.dataloader.dataset)
        columns = [
            torch.stack(ranks, dim=1).flatten(0, 1)[:size] for ranks in zip(*all_gather_object(mine), strict=True)
        ]
        return Embedded(columns[0].to(tokens.device), *columns[1:])


def _mean_loss(model: Any, data: Embedded) -> float:
    total, device = 0.0, data.tokens.device
    for part in data.chunks():
        feats = model.fuse(part.tokens, part.present, part.domains.to(device))
        total += len(part.labels) * float(sum(model.head.loss_by_labels(feats, part.labels.to(device)).values()))
    return total / len(data.labels)
