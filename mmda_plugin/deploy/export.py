"""Writing a model for deployment. An ONNX file is kept only once it has agreed with PyTorch."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..datasets.capture_set import Faces
from ..decision.calibration import Calibration
from ..decision.subsets import subset_masks, subset_names
from ..decision.verdicts import is_live
from ..errors import MMDAError
from ..files import PathLike, atomic_path, require_new
from ..models import MMDAClassifier
from ..runtime.captures import Pixels
from ..runtime.checkpoints.format import model_only, write_checkpoint
from ..runtime.checkpoints.loading import Loaded
from ..runtime.checkpoints.scorer import CheckpointScorer
from ..runtime.onnx_scorer import OnnxScorer, import_onnxruntime, to_metadata
from ..runtime.scorer import Scorer

TOLERANCE = 1e-4
FEWEST_FOR_INT8 = 20


def export_weights(loaded: Loaded, out: PathLike) -> str:
    require_new(Path(out))
    write_checkpoint(model_only(loaded.checkpoint), out)
    return 'Weights, thresholds and settings, without optimiser state.'


def _probe(scorer: Scorer) -> Pixels:
    """Two captures of seeded blocks."""
    count, size = len(scorer.calibration.modalities), scorer.reader.size
    blocks = np.random.default_rng(0).integers(0, 256, (2, count, 3, 8, 8), np.uint8)
    places = np.arange(size) * 8 // size
    return Pixels(blocks[..., places, :][..., places], np.ones((2, count), bool))


def _score_pairs(reference: CheckpointScorer, export: Scorer, batches: Iterable[Pixels]) -> list[np.ndarray]:
    """For each subset of modalities, (2, N): PyTorch's scores and the export's, of the captures that have it."""
    masks = np.array(subset_masks(len(reference.calibration.modalities)))
    pairs: list[list[np.ndarray]] = [[np.empty((2, 0))] for _ in masks]
    for batch in batches:
        tokens = reference.embed_subsets(batch)
        for found, mask in zip(pairs, masks, strict=True):
            if (rows := (batch.present >= mask).all(axis=1)).any():
                present = np.tile(mask, (int(rows.sum()), 1))
                expected = reference.score_subset(tokens[rows.tolist()], present)
                found.append(np.stack([expected, export(Pixels(batch.images[rows], present))]))
    return [np.concatenate(found, axis=1) for found in pairs]


def matching_threshold(threshold: float, before: np.ndarray, after: np.ndarray) -> float:
    """The threshold that accepts as many of the scores ``after`` as ``threshold`` did of those ``before``."""
    before, after = np.sort(before), np.sort(after)
    return threshold + float(np.interp(threshold, before, after - before))


def export_onnx(loaded: Loaded, out: PathLike, int8_faces: Faces | None = None) -> str:
    """Write fp32 ONNX, or int8 with thresholds re-derived on ``int8_faces``. Returns what was measured."""
    require_new(Path(out))
    try:
        from . import onnx_graph, onnx_int8
    except ModuleNotFoundError:
        raise MMDAError('Exporting needs more packages: pip install onnx onnxruntime onnxscript') from None
    import_onnxruntime()

    model, reader, calibration, _ = loaded
    if not (isinstance(model, MMDAClassifier) and model.embeds_separately):
        raise MMDAError('Only models that embed each modality separately can be exported.')
    model.cpu().precision = 'fp32'
    reference = CheckpointScorer(loaded)
    graph = onnx_graph.trace(model, reader.size)
    with atomic_path(out) as partial:
        onnx_graph.save(graph, to_metadata(calibration, reader), partial)
        expected, found = np.hstack(_score_pairs(reference, OnnxScorer(partial), [_probe(reference)]))
        gap = np.abs(found - expected).max()
        if not gap <= TOLERANCE:
            raise MMDAError(f'ONNX Runtime and PyTorch differ by {gap:.1e}, more than {TOLERANCE}. Nothing was kept.')
        lines = [f'In fp32, ONNX Runtime is within {gap:.1e} of PyTorch for every subset of modalities.']
        if int8_faces is not None:
            onnx_int8.quantize(graph)
            onnx_graph.save(graph, to_metadata(calibration, reader), partial)
            pairs = _score_pairs(reference, OnnxScorer(partial), int8_faces)
            if len(int8_faces.rows) < FEWEST_FOR_INT8:
                needed = f'Int8 needs {FEWEST_FOR_INT8} captures or more to re-derive its thresholds.'
                raise MMDAError(' '.join([needed, *int8_faces.notes()]))
            moved, changes = _rederive(calibration, pairs)
            onnx_graph.save(graph, to_metadata(moved, reader), partial)
            lines += ['In int8, on your captures:', *changes, *int8_faces.notes()]
    return '\n'.join(lines)


def _rederive(calibration: Calibration, pairs: list[np.ndarray]) -> tuple[Calibration, list[str]]:
    thresholds, lines = np.full(len(pairs), np.nan), []
    for subset, (name, (before, after)) in enumerate(zip(subset_names(calibration.modalities), pairs, strict=True)):
        old = float(calibration.thresholds[subset])
        if not np.isfinite(after).all():
            raise MMDAError('The int8 model gives scores that are not finite. Nothing was kept.')
        if len(before) < FEWEST_FOR_INT8 or np.isnan(old):
            lines.append(f'  {name}: no threshold, as too few captures have these modalities')
            continue
        thresholds[subset] = new = matching_threshold(old, before, after)
        flips = is_live(after, new).astype(int) - is_live(before, old)
        lines.append(
            f'  {name}: threshold {old:.4f} -> {new:.4f}; {np.count_nonzero(flips)} of {len(flips)} verdicts change '
            f'({(flips > 0).sum()} to live); scores move by at most {np.abs(after - before).max():.3f}'
        )
    return replace(calibration, thresholds=thresholds, precision='int8'), lines
