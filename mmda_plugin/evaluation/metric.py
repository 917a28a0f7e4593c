"""The registered metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmpretrain.registry import METRICS

from ..errors import MMDAError
from .scores import Scores
from .summary import HEADLINE, summarize


@METRICS.register_module()
class FASMetric(BaseMetric):
    """HTER, EER, AUC, APCER, BPCER and ACER, in percent, for any two-class model.

    Args:
        threshold: Where live begins. By default the calibration's threshold, or 0.5 if it has none.
        live_label: The class that means live.
    """

    default_prefix = ''

    def __init__(self, threshold: float | None = None, live_label: int = 1, **kwargs: Any) -> None:
        # 'gpu' gathers through the process group, on CPUs too; the default needs a folder that machines share.
        super().__init__(**({'collect_device': 'cpu' if kwargs.get('collect_dir') else 'gpu'} | kwargs))
        self.threshold, self.live_label = threshold, live_label
        # The last evaluation, on the main process, for ResultsHook.
        self.scores: Scores | None = None
        self.summary: dict[str, Any] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            if len(sample['pred_score']) != 2:
                raise MMDAError(f'FASMetric needs two classes, but the model has {len(sample["pred_score"])}.')
            names = [str(sample.get(key) or '') for key in ('attack_type', 'domain', 'img_path', 'subject', 'video')]
            names[1] = names[1] or 'all'
            threshold = sample.get('threshold', 0.5) if self.threshold is None else self.threshold
            live = int(sample['gt_label']) == self.live_label
            score = float(sample['pred_score'][self.live_label])
            self.results.append((score, live, *names, threshold, sample.get('no_verdict', '')))

    def compute_metrics(self, results: list[tuple]) -> dict[str, float]:
        self.scores = Scores.from_rows(results)
        self.summary = summarize(self.scores)
        if np.isnan(self.scores.threshold).any():
            raise MMDAError(
                'The model has no threshold for the modalities of some samples. '
                'Its validation lists need live faces and attacks that have those modalities.'
            )
        return {name: self.summary[name] for name in (*HEADLINE, 'threshold') if self.summary[name] is not None}
