"""Finding captures in a folder that has no list."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import MMDAError
from ..names import RGB_FOLDERS
from .layout import MODALITIES, frames_in


def find_captures(folder: Path, modalities: Sequence[str] = MODALITIES) -> list[dict[str, str]]:
    """Each capture's files by modality, relative to ``folder``.

    Files belong together when their paths differ only in the modality's word and the file type, as in
    ``a/color/1.jpg`` and ``a/depth/1.png``, or ``1_rgb.jpg`` and ``1_ir.png``. A file with no such word is RGB.
    """
    words = dict.fromkeys(RGB_FOLDERS, 'rgb') | {name: name for name in (*MODALITIES, *modalities)}
    in_name = re.compile(rf'(?:^|[-_. ])({"|".join(map(re.escape, words))})(?=$|[-_. ])', re.IGNORECASE)
    captures: dict[tuple[Path, str], dict[str, str]] = {}
    seen = set()
    for directory, subfolders, _ in os.walk(folder, followlinks=True):
        is_loop = (real := os.path.realpath(directory)) in seen
        seen.add(real)
        subfolders[:] = [] if is_loop else sorted(name for name in subfolders if not name.startswith(('.', '__')))
        place = Path(directory).relative_to(folder)
        for name in [] if is_loop else frames_in(Path(directory)):
            stem = Path(name).stem
            word = in_name.search(stem)
            frame = in_name.sub('', stem, count=1).strip('-_. ')
            if (last := Path(directory).name.lower()) in words:
                modality, key = words[last], (place.parent, frame)
            else:
                modality, key = words[word[1].lower()] if word else 'rgb', (place, frame)
            files, path = captures.setdefault(key, {}), (place / name).as_posix()
            if files.setdefault(modality, path) != path:
                raise MMDAError(f'{folder / files[modality]} and {folder / path} are both the {modality} of one frame.')
    used = [{name: files[name] for name in modalities if name in files} for files in captures.values()]
    if not any(used):
        raise MMDAError(f'{folder}: found no images.')
    return list(filter(None, used))
