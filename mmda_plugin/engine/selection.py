"""Rules for choosing a checkpoint. Each ranks an epoch's metrics; the lowest wins, and the earlier on a tie."""

from collections.abc import Callable, Mapping

type Rule = Callable[[Mapping[str, float]], tuple[float, ...]]


def lowest_eer(metrics: Mapping[str, float]) -> tuple[float, ...]:
    """Ties, which are common at zero, go to the lower loss."""
    return metrics['eer'], metrics.get('loss', 0.0)


def highest_accuracy(metrics: Mapping[str, float]) -> tuple[float, ...]:
    return (-metrics['accuracy/top1'],)


RULES: dict[str, Rule] = {'lowest_eer': lowest_eer, 'highest_accuracy': highest_accuracy}
