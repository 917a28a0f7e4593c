"""Where things are under a data root."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import MMDAError
from ..files import PathLike

MODALITIES = ('rgb', 'depth', 'ir')
SPLITS = ('train', 'val', 'test')
SPLIT_NAMES = (
    dict.fromkeys(['train', 'training'], 'train')
    | dict.fromkeys(['val', 'valid', 'validation', 'dev', 'devel'], 'val')
    | dict.fromkeys(['test', 'testing', 'eval', 'evaluation'], 'test')
)
IMAGE_SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.tif', '.tiff', '.webp', '.pgm', '.ppm', '.npy')
SYNTHETIC_MARKER = 'SYNTHETIC.json'

DATASET_NAMES = {'W': 'WMCA', 'C': 'CeFA', 'P': 'PADISI-Face', 'S': 'CASIA-SURF'}
LISTS_SOURCE = 'https://github.com/OMGGGGG/mmdg (folder MMDG-Benchmark)'


def find_data_root(data_root: PathLike | None = None) -> Path:
    """The given root, else ``MMDA_DATA_ROOT``, else ``data``."""
    return Path(data_root or os.environ.get('MMDA_DATA_ROOT') or 'data').expanduser()


def list_path(root: Path, domain: str, split: str) -> Path:
    return root / 'lists' / f'{domain}-{split}.txt'


def frames_in(folder: Path) -> list[str]:
    """The names of a folder's images, in numeric order."""
    names = [name for name in os.listdir(folder) if name.lower().endswith(IMAGE_SUFFIXES)] if folder.is_dir() else []
    return sorted((name for name in names if not name.startswith('.')), key=lambda name: (len(name), name))


def is_synthetic(root: Path) -> bool:
    return (root / SYNTHETIC_MARKER).is_file()


def as_names(names: str | Sequence[str]) -> tuple[str, ...]:
    """``--cfg-options`` gives a lone name as a string."""
    return tuple(filter(None, [names])) if isinstance(names, str) else tuple(names)


def find_lists(root: Path, domains: Sequence[str], split: str, files: str | Sequence[str] = ()) -> list[Path]:
    """The named files, or else each domain's list for the split. All must exist."""
    lists = [root / name for name in as_names(files)] or [list_path(root, name, split) for name in as_names(domains)]
    if not lists:
        raise MMDAError('The dataset needs `domains` or `ann_file`.')
    if absent := [path for path in lists if not path.is_file()]:
        raise MMDAError(_no_data_message(absent))
    return lists


def _no_data_message(missing: list[Path]) -> str:
    problem = f'No data: cannot find {", ".join(map(str, missing))}.\n'
    where = 'The data root is ./data, unless MMDA_DATA_ROOT or --data-root names another.'
    if not any(path.stem.rpartition('-')[0] in DATASET_NAMES for path in missing):
        return f'{problem}`mmda prepare folder FOLDER --domain NAME` writes the lists of your own captures.\n{where}'
    return (
        f'{problem}'
        f'  1. Get {", ".join(DATASET_NAMES.values())} from their owners; each needs a licence agreement.\n'
        f'  2. Copy the twelve lists from {LISTS_SOURCE} to <data root>/lists/.\n'
        '  3. Run `mmda prepare` on each dataset (see docs/data.md).\n'
        f'{where}\n'
        'To try everything on synthetic data instead, run `make demo` or `mmda demo`.'
    )
