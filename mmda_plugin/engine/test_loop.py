"""Testing with the calibration that belongs to the weights."""

from typing import Any

import torch
from mmengine.runner import TestLoop
from mmpretrain.registry import LOOPS
from mmpretrain.structures import DataSample

from ..decision.calibration import Calibration
from ..decision.verdicts import OTHER_DEPTH
from ..errors import MMDAError
from ..internals.mmengine import has_loaded
from ..models import FASModel
from .access import bare_model, fas_datasets, has_stage
from .calibration_hook import current_calibration
from .embeddings import loader_to_use
from .validation import add_verdicts


def _judge(model: FASModel, batch: dict[str, Any], calibration: Calibration) -> list[DataSample]:
    """As deployment does: a capture whose depth is in doubt must also pass without it."""
    present = torch.stack(list(batch['present']))
    others = {}
    for row, sample in enumerate(batch['data_samples']):
        mask = calibration.without_doubted(present[row].numpy(), sample.get('depth_form', ''))
        if mask is not None and mask.any():
            others[row] = torch.from_numpy(mask)
        elif mask is not None:
            sample.set_metainfo({'no_verdict': sample.no_verdict or OTHER_DEPTH})
    samples = add_verdicts(model.test_step(batch), present, calibration)
    if rows := [row for row in others if samples[row].pred_label]:
        present = torch.stack([others[row] for row in rows])
        again = dict(inputs=[batch['inputs'][row] for row in rows], present=list(present))
        again['data_samples'] = [samples[row].clone() for row in rows]
        for row, sample in zip(rows, add_verdicts(model.test_step(again), present, calibration), strict=True):
            if not sample.pred_label:
                samples[row] = sample
    return samples


@LOOPS.register_module()
class CalibratedTestLoop(TestLoop):
    """Weights that have no calibration, such as a zero-shot model's, first get one from source validation.

    A capture that deployment would refuse scores 0, so it counts as rejected.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.precision: str | None = None  # of the last scores
        for dataset in fas_datasets(self.dataloader.dataset):
            dataset.apply_guards(bare_model(self.runner).guarded)

    def run(self) -> dict[str, float]:
        runner, model = self.runner, bare_model(self.runner)
        if not (has_loaded(runner) or model.is_init):
            if has_stage(runner, 'train'):
                raise MMDAError('Give a checkpoint to test. Only a config that does not train can do without.')
            model.init_weights()  # Runner.test never does
        runner.call_hook('before_test')
        if current_calibration(runner) is None and has_stage(runner, 'val'):
            runner.val_loop.run()
        runner.call_hook('before_test_epoch')
        metrics = self.measure()
        runner.call_hook('after_test_epoch', metrics=metrics)
        runner.call_hook('after_test')
        return metrics

    @torch.no_grad()
    def measure(self, with_hooks: bool = True) -> dict[str, float]:
        """The metrics of the weights as they are."""

        def call_hooks(name: str, **arguments: Any) -> None:
            if with_hooks:
                self.runner.call_hook(name, **arguments)

        model, calibration = bare_model(self.runner), current_calibration(self.runner)
        if calibration is None:
            raise MMDAError('These weights have no thresholds, and the config has no validation to find them.')
        with model.scoring(calibration):
            self.precision = model.tower_precision()
            for index, batch in enumerate(loader_to_use(self.runner, self.dataloader)):
                call_hooks('before_test_iter', batch_idx=index, data_batch=batch)
                samples = _judge(model, batch, calibration)
                self.evaluator.process(samples, batch)
                call_hooks('after_test_iter', batch_idx=index, data_batch=batch, outputs=samples)
        return self.evaluator.evaluate(len(self.dataloader.dataset))
