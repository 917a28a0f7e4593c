"""Validation that returns a calibration."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from mmengine.dist import all_gather_object, broadcast
from mmengine.runner import ValLoop
from mmpretrain.registry import LOOPS
from mmpretrain.structures import DataSample
from torch import Tensor

from ..datasets.domains import number_domains
from ..decision.calibration import Calibration
from ..decision.verdicts import is_live
from ..errors import UNCLEAR_FACE
from ..models import FASModel
from .access import bare_model, fas_datasets
from .calibration import Embedded, calibrate
from .embeddings import loader_to_use
from .ranks import from_main


def add_verdicts(samples: list[DataSample], present: Tensor, calibration: Calibration) -> list[DataSample]:
    """Give scored samples the ``threshold`` of the modalities ``present`` (B, M), and their ``pred_label``."""
    for sample, threshold in zip(samples, calibration.threshold_for(present.numpy()).tolist(), strict=True):
        if sample.get('is_unclear') and not sample.no_verdict and is_live(float(sample.pred_score[1]), threshold):
            sample.set_metainfo({'no_verdict': UNCLEAR_FACE})
        if sample.get('no_verdict'):
            sample.set_pred_score(torch.tensor([1.0, 0.0]))
        sample.set_pred_label(int(is_live(float(sample.pred_score[1]), threshold)))
        sample.set_field(threshold, 'threshold')
    return samples


@LOOPS.register_module()
class CalibratingValLoop(ValLoop):
    """Embeds the source validation lists once, learns a ``calibration`` from them, and scores them with it."""

    calibration: Calibration | None = None

    @torch.no_grad()
    def run(self) -> dict[str, float]:
        self.runner.call_hook('before_val')
        self.runner.call_hook('before_val_epoch')
        model = bare_model(self.runner)
        for buffer in model.buffers():  # such as BatchNorm's: the main process's are those that will be saved
            broadcast(buffer)
        with model.scoring():
            loader = loader_to_use(self.runner, self.dataloader)
            batches = [self._embed(model, index, batch) for index, batch in enumerate(loader)]
            everything = self._gather(batches)
            # Ranks may round differently, and all must use the same.
            self.calibration = from_main(lambda: calibrate(model, everything, self._depth_forms))
            model.use_statistics(self.calibration.statistics)
            for data in batches:
                embedded = model.pick_subset(data['inputs'], data['present'])
                samples = model.annotate(embedded, data['present'], data['data_samples'])
                self.evaluator.process(add_verdicts(samples, data['present'], self.calibration), data)
            metrics = self.evaluator.evaluate(len(everything.tokens)) | {'loss': _mean_loss(model, everything)}
        self.runner.call_hook('after_val_epoch', metrics=metrics)
        self.runner.call_hook('after_val')
        return metrics

    @cached_property
    def _depth_forms(self) -> set[str]:
        return {form for dataset in fas_datasets(self.dataloader.dataset) for form in dataset.depth_forms()}

    def _embed(self, model: FASModel, index: int, batch: dict[str, Any]) -> dict[str, Any]:
        self.runner.call_hook('before_val_iter', batch_idx=index, data_batch=batch)
        data = model.data_preprocessor(batch)
        data['inputs'] = model.embed_subsets(data['inputs'], data['present'])
        self.runner.call_hook('after_val_iter', batch_idx=index, data_batch=batch, outputs=data['data_samples'])
        return data

    def _gather(self, batches: list[dict[str, Any]]) -> Embedded:
        """All ranks' samples in the dataset's order, less the copies that evened out the ranks."""
        samples = [sample for batch in batches for sample in batch['data_samples']]
        tokens = torch.cat([batch['inputs'] for batch in batches])
        mine = (
            tokens.cpu().numpy(),
            torch.cat([batch['present'] for batch in batches]).numpy(),
            np.array([sample.label for sample in samples]),
            np.array([sample.get('domain', '') for sample in samples]),
        )
        size = len(self.dataloader.dataset)
        *columns, domains = (
            np.stack(ranks, axis=1).reshape(-1, *ranks[0].shape[1:])[:size]
            for ranks in zip(*all_gather_object(mine), strict=True)
        )
        everything = Embedded(*map(torch.from_numpy, [*columns, number_domains(domains.tolist())]))
        return everything._replace(tokens=everything.tokens.to(tokens.device))


def _mean_loss(model: FASModel, data: Embedded) -> float:
    total = 0.0
    for part in data.chunks():
        samples = [DataSample().set_gt_label(label) for label in part.labels.to(model.device)[:, None]]
        embedded = model.pick_subset(part.tokens, part.present)
        losses = model.losses(embedded, part.present, part.domains.to(model.device), samples)
        total += len(samples) * float(model.parse_losses(losses)[0])
    return total / len(data.labels)
