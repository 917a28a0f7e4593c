from pathlib import Path

import pytest

from mmda_plugin.datasets.synthetic import generate
from mmda_plugin.errors import MMDAError


def images(root):
    return {path.relative_to(root): path.read_bytes() for path in Path(root).rglob('*.jpg')}


def test_a_small_set_is_part_of_a_larger_one_with_the_same_seed(data_root):
    generate('small', (1, 1, 1))
    assert len(images('small')) == 4 * 3 * 5 * 3
    assert images('small').items() <= images(data_root).items()
    generate('small', (1, 1, 1), seed=1)
    assert not set(images('small').values()) & set(images(data_root).values())


def test_a_real_data_root_is_left_alone():
    Path('real/lists').mkdir(parents=True)
    with pytest.raises(MMDAError, match='already holds other files'):
        generate('real')
    assert list(Path('real').rglob('*')) == [Path('real/lists')]
