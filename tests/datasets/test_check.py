import shutil
from pathlib import Path

import pytest
from PIL import Image
from support import captures_of, mmda

from mmda_plugin.datasets import benchmark
from mmda_plugin.datasets.lists import read_lists


@pytest.fixture
def root(data_root):
    ignored = shutil.ignore_patterns('[CPW]', '[CPW]-*', 'SYNTHETIC.json')
    return Path(shutil.copytree(data_root, 'data', ignore=ignored))


def lines(split):
    return Path(f'data/lists/S-{split}.txt').read_text().splitlines()


def append(split, line):
    Path(f'data/lists/S-{split}.txt').write_text('\n'.join([*lines(split), line]))


def test_clean_data_passes_with_counts_and_a_sheet(root):
    append('train', lines('train')[0])
    printed = mmda('check')
    assert 'mask 5, print 5, replay 5' in printed
    assert '12564 (1800)' in printed
    assert 'duplicate rows, which are kept: 1' in printed
    assert Image.open('work_dirs/contact_sheet.png').height > 240


def test_bad_images_are_all_named(root):
    first, second, third, *_ = captures_of(root)
    first['ir'].unlink()
    second['rgb'].write_bytes(b'not a picture')
    Image.open(third['rgb']).convert('L').save(third['depth'], quality=90)
    for capture in captures_of(root, 'S-val'):
        Image.new('L', (8, 8)).save(capture['depth'])
    printed = mmda('check', status=1)
    assert f'line 1: {first["ir"]}: no such file' in printed
    assert f'line 2: {second["rgb"]}' in printed
    assert 'FAULT: S-test.txt: copies of the RGB image: 1' in printed
    assert 'FAULT: S-val.txt: constant depth images: 15' in printed


def test_leaks_between_splits_are_faults_unless_published(root, monkeypatch):
    append('test', lines('train')[0])
    printed = mmda('check', status=1)
    assert 'FAULT: Frames shared between splits: 1' in printed
    assert 'train0000 of S is in test and train' in printed
    for path in root.glob('lists/*'):
        rows = read_lists([path], root)
        monkeypatch.setitem(benchmark.LISTS, path.stem, benchmark.PublishedList(len(rows), 0, benchmark.digest(rows)))
    assert 'note: Frames shared between splits: 1' in mmda('check')


def test_reversed_labels_are_a_fault_until_declared(root):
    Path('mine.txt').write_text('\n'.join(line[:-1] + str(1 - int(line[-1])) for line in lines('test')))
    assert '# 0 is live' in mmda('check', 'mine.txt', status=1)
    assert 'No faults' in mmda('check', 'mine.txt', '--live-label', 0)
