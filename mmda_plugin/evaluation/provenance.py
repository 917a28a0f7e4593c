"""What a set of results is of, so that results of different things are never taken for each other."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..errors import MMDAError


def file_digest(path: Path) -> str:
    with path.open('rb') as file:
        return hashlib.file_digest(file, 'sha256').hexdigest()


def _stored(work_dir: Path) -> dict[str, Any] | None:
    """None where there are no results, and empty where they do not say what they are of."""
    path = work_dir / 'metrics.json'
    try:
        return json.loads(path.read_text(encoding='utf-8')).get('tested', {}) if path.is_file() else None
    except ValueError as error:
        raise MMDAError(f'{path}: {error}.') from None


def make_way(work_dir: Path, tested: dict[str, Any]) -> None:
    """Results give way only to those of the same captures and checkpoint file, which training may have improved."""
    if (stored := _stored(work_dir)) is None:
        return
    if not stored:
        kept = work_dir / f'results_{file_digest(work_dir / "metrics.json")[:8]}'
        kept.mkdir(exist_ok=True)
        for name in ('scores.csv', 'metrics.json'):
            if (work_dir / name).is_file():
                (kept / name).write_bytes((work_dir / name).read_bytes())
        return
    then, now = (one['checkpoint'] or {} for one in (stored, tested))
    is_same_file = not then or not now or then['path'] == now['path'] or then['sha256'] == now['sha256']
    differences = {
        f'the checkpoint {then.get("path")}': not is_same_file,
        'other captures': stored['captures'] != tested['captures'],
        'other modalities': any(stored.get(key, 1) != tested[key] for key in ('missing', 'missing_share')),
    }
    if found := [what for what, differs in differences.items() if differs]:
        raise MMDAError(
            f'{work_dir} holds the results of {" and ".join(found)}. Choose another --work-dir, or replace them with '
            '--cfg-options default_hooks.results.overwrite=True.'
        )


def require_current(work_dir: Path) -> None:
    """Refuse results whose checkpoint has changed since."""
    tested = (_stored(work_dir) or {}).get('checkpoint')
    if tested and (path := work_dir / tested['path']).is_file() and file_digest(path) != tested['sha256']:
        raise MMDAError(f'{path} has changed since it was tested. Run `mmda test` again first.')
