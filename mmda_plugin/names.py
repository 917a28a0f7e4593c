"""What a capture's path says about it, by the naming rules of the four datasets and of our synthetic one."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

RGB_FOLDERS = ('color', 'profile', 'rgb', 'colour')
# What people call each modality, in a list's header, a folder's name or a file's.
MODALITY_WORDS = (
    dict.fromkeys(RGB_FOLDERS, 'rgb')
    | dict.fromkeys(['ir', 'nir', 'infrared', 'infra'], 'ir')
    | {'depth': 'depth', 'thermal': 'thermal'}
)
PICTURE_WORDS = {'image', 'img', 'frame', 'map', 'file', 'path', 'name', 'filename', 'filepath', 'raw', 'aligned', 'to'}
PICTURE_WORDS |= {f'{word}s' for word in PICTURE_WORDS}
LIVE = 'live'


class Facts(NamedTuple):
    """Each field is empty where the name does not tell."""

    domain: str = ''
    kind: str = ''  # LIVE, or an attack type
    subject: str = ''
    video: str = ''


def _codes(kind: int, *spans: tuple[int, int]) -> list[str]:
    return [f'{kind}_{pai:02d}' for first, last in spans for pai in range(first, last + 1)]


_WMCA_ATTACKS = {
    code: attack
    for attack, codes in {
        'glasses': _codes(1, (1, 1), (4, 7), (15, 16)),
        'rigid_mask': _codes(1, (2, 2), (13, 14)) + _codes(2, (12, 17)),
        'fake_head': _codes(2, (1, 7)),
        'paper_mask': _codes(2, (8, 11)),
        'flexible_mask': _codes(2, (18, 18), (75, 99)),
        'print': _codes(3, (1, 4), (6, 9), (11, 14)),
        'replay': _codes(3, (5, 5), (10, 10), (15, 15)) + _codes(4, (1, 18)),
    }.items()
    for code in codes
}
_CEFA_KINDS = {'1': LIVE, '2': 'print', '4': 'replay'}

_VIDEO = re.compile(
    r"""(?:^|/)(?:
        (?P<client>\d{3})_\d\d_\d{3}_(?P<code>\d_\d\d)
      | (?P<mask>3D-Mask|Silicone-Mask)/(?P<wearer>[^/]+)/[^/]+
      | (?P<person>[123]_\d{3})_\d_\d_(?P<pai>[124])
      | (?P<volunteer>[^/]+)/(?P<cut>real|0[1-6]_en?m?_[sb])\.rssdk
      | synthetic/(?P<camera>\w)/(?P<drawn>[a-z]+\d{4})/\d_(?P<kind>live|print|replay|mask)
      | (?P<trial>PADISI)/[^/]+
    )$""",
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def describe_video(video: str) -> Facts:
    """The facts in the path of a video's folder."""
    # Every rule looks at the last four parts at most; trimming keeps the search short.
    name = _VIDEO.search('/'.join(video.rsplit('/', 4)[-4:]))
    if name is None:
        return Facts(video=video)
    if name['code']:
        kind = LIVE if name['code'][0] == '0' else _WMCA_ATTACKS.get(name['code'], 'attack')
        return Facts('W', kind, name['client'], video)
    if name['mask']:
        kind = name['mask'].lower().replace('-', '_')
        return Facts('C', kind, f'{kind}_{name["wearer"]}', video)
    if name['pai']:
        return Facts('C', _CEFA_KINDS[name['pai']], name['person'], video)
    if name['cut']:
        return Facts('S', LIVE if name['cut'] == 'real' else name['cut'], name['volunteer'], video)
    if name['camera']:
        return Facts(name['camera'], name['kind'], name['drawn'], video)
    return Facts('P', video=video)


def describe(path: str) -> Facts:
    """The facts in an image's path. An image outside any video's folder is a video of its own."""
    folder = path.rpartition('/')[0]
    video, _, last = folder.rpartition('/')
    if video and last.lower() in MODALITY_WORDS:
        return describe_video(video)
    facts = describe_video(folder)
    return facts if facts.domain else Facts(video=path)


_WORD = re.compile(r'[A-Z]?[a-z]+|[A-Z]+(?![a-z])')


def split_modality(name: str, words: Mapping[str, str] = MODALITY_WORDS) -> tuple[str, str]:
    """The modality that a name tells, or '', and the rest of the name. ``aligned_depth_to_color`` is depth."""
    named = [words[word.lower()] for word in _WORD.findall(name) if word.lower() in words]
    if not named:
        return '', name
    rest = _WORD.sub(lambda word: '' if word[0].lower() in words or word[0].lower() in PICTURE_WORDS else word[0], name)
    return next((one for one in named if one != 'rgb'), 'rgb'), re.sub(r'[-_ ]+', '_', rest).strip('_.')


_RGB_IN_NAME = re.compile(rf'(?:^|(?<=[-_.]))(?:{"|".join(RGB_FOLDERS)})(?=[-_.])', re.IGNORECASE)


def sibling(rgb: str, modality: str) -> str | None:
    """Where a modality of the same frame is: ``v/color/1.jpg`` or ``v/1-color.jpg``, with the word replaced."""
    *folders, name = rgb.split('/')
    if folders and folders[-1].lower() in RGB_FOLDERS:
        return '/'.join([*folders[:-1], modality, name])
    name, replaced = _RGB_IN_NAME.subn(modality, name)
    return '/'.join([*folders, name]) if replaced else None
