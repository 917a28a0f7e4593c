import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import CASES, captures_of, mmda, rows_of, write_image

from mmda_plugin.datasets.folders import find_captures
from mmda_plugin.datasets.kinds import read_places
from mmda_plugin.errors import MMDAError

NAMINGS = [
    ('{}/color/{}.jpg', '{}/depth/{}.png', '{}/nir/{}.png'),
    ('{}/{}_Color.jpg', '{}/{}_Depth.png', '{}/{}_Infrared.png'),
    ('{}/rgb{}.jpg', '{}/depth{}.png', '{}/ir{}.png'),
    ('{}/{}.jpg', '{}/{}-depth.png', '{}/{} IR.png'),
    ('RGB/{}/{}.JPG', 'Depth/{}/{}.png', 'Infrared/{}/{}.png'),
    ('{}/color_images/color_{}.jpg', '{}/aligned_depth_to_color/depth_{}.png', '{}/infra1/{}.png'),
    ('{}_colour/{}.jpg', '{}_depth/{}.png', '{}_ir/{}.png'),
    ('{}/colorFrame{}.jpg', '{}/depthFrame{}.png', '{}/IRFrame{}.png'),
]


def touch(*names):
    for name in names:
        Path('f', name).parent.mkdir(parents=True, exist_ok=True)
        Path('f', name).touch()


def files_in(folder='f', **options):
    return [found.files for found in find_captures(Path(folder), **options)]


@pytest.mark.parametrize('seed', range(20))
def test_each_file_is_used_once_and_with_its_own_capture(seed):
    rng = np.random.default_rng(seed)
    expected = []
    for person in ('irene', 'shirley', 'bob'):
        naming = NAMINGS[rng.integers(len(NAMINGS))]
        for frame in rng.choice(200, 5, replace=False):
            files = {
                name: form.format(person, frame) for name, form in zip(('rgb', 'depth', 'ir'), naming, strict=True)
            }
            files.pop(rng.choice(['depth', 'ir', '', '', '']), None)
            touch(*files.values())
            expected.append(files)
    assert sorted(files_in(), key=str) == sorted(expected, key=str)


@pytest.mark.parametrize('name', ['viewer_names', 'timestamps'])
def test_a_viewers_files_are_one_capture(name):
    (files,) = files_in(CASES / 'folders' / name)
    assert list(files) == ['rgb', 'depth', 'ir']


@pytest.mark.parametrize('form', ['{:.6f}', '1_{:.3f}', '{:.0f}'])
@pytest.mark.parametrize('unit', [1e3, 1e6, 1e9])
def test_streams_are_paired_by_nearest_time_and_the_rest_left_alone(form, unit):
    def name(stream, time):
        return f'{stream}/{form.format((1_700_000_000 + time) * unit)}.png'

    touch(*[name('color', time) for time in (0, 0.033, 0.066, 1)], *[name('depth', time) for time in (0.03, 0.07, 0.5)])
    pairs = [(0, None), (0.033, 0.03), (0.066, 0.07), (1, None), (None, 0.5)]
    assert [(one.get('rgb'), one.get('depth')) for one in files_in()] == [
        tuple(
            None if time is None else name(stream, time) for stream, time in zip(('color', 'depth'), pair, strict=True)
        )
        for pair in pairs
    ]


def test_another_sensor_is_never_taken_for_rgb_nor_a_word_in_a_kind_for_a_sensor():
    touch('print/1.jpg', 'color_print/1.jpg', 'live/1_thermal.png')
    assert files_in() == [{'rgb': 'color_print/1.jpg'}, {'rgb': 'print/1.jpg'}]
    touch('print/1.png')
    with pytest.raises(MMDAError, match='both the rgb of one frame'):
        files_in()


def test_a_video_is_the_numbered_frames_of_one_persons_folder():
    touch('1.jpg', '2.jpg', 'live/1.jpg', 'live/2.jpg', 'people/anna.jpg', 'people/bob.jpg')
    touch('anna/live/1.jpg', 'anna/live/2.jpg', 'anna/live/again_1.jpg', 'take/color/1.jpg', 'take/color/2.jpg')
    videos = [found.video for found in find_captures(Path('f'))]
    assert {video for video in videos if videos.count(video) > 1} == {'anna/live', 'take'}


@pytest.mark.parametrize(
    ('folders', 'place'),
    [
        ('anna/live_glasses', ('live', 'anna', '')),
        ('Train/Bona Fide/Anna', ('live', 'anna', 'train')),
        ('valid/anna/prints', ('prints', 'anna', 'val')),
        ('anna/not_live', ('not_live', 'anna', '')),
        ('anna/waxwork', ('waxwork', 'anna', '')),
        ('spoof/waxwork/bob', ('waxwork', 'bob', '')),
        ('anna/real_mask', ('?', 'anna', '')),
        ('anna/live/print', ('?', 'anna', '')),
    ],
)
def test_what_folders_say(folders, place):
    assert read_places([folders.split('/'), ['bob', 'live']])[0] == place


def add_people(*people, split=''):
    for person in people:
        for kind in ('live', 'live_glasses', 'print'):
            for frame in (1, 2):
                write_image(f'source/{split}/{person}/{kind}/{frame}.png', seed=frame)


def prepare(*options, status=0):
    return mmda('prepare', 'folder', 'source', '--domain', 'hall', '--modalities', 'rgb', *options, status=status)


def splits():
    lists = {split: rows_of(f'data/lists/hall-{split}.txt', skip=1) for split in ('train', 'val', 'test')}
    return {row['subject']: split for split, rows in lists.items() for row in rows}


def test_split_folders_are_kept_and_videos_are_listed():
    add_people('a', 'b', 'c', split='train')
    add_people('d', 'e', split='Test')
    assert 'Attack types: print.' in prepare()
    assert sorted(splits()[name] for name in 'abc') == ['train', 'train', 'val']
    assert splits()['d'] == splits()['e'] == 'test'
    rows = rows_of('data/lists/hall-test.txt', skip=1)
    assert (len(rows), len({row['video'] for row in rows})) == (12, 6)


def test_a_subject_keeps_its_split_for_good():
    people, ever = [f'p{number}' for number in range(12)], {}
    add_people(*people[:3])
    for seed, person in enumerate(people[3:]):
        add_people(person)
        prepare('--seed', seed)
        assert all(ever.setdefault(name, split) == split for name, split in splits().items())
    assert sorted(ever.values()) == ['test'] * 2 + ['train'] * 8 + ['val'] * 2
    away = [name for name, split in ever.items() if split == 'train'][:5]
    for name in away:
        shutil.rmtree(f'source/{name}')
    prepare()
    shutil.rmtree(f'source/{next(name for name, split in ever.items() if split == "test")}')
    add_people(*away)
    prepare()
    assert splits().items() < ever.items()


def test_an_edited_list_is_never_lost():
    add_people(*'abcde')
    prepare()
    path = Path('data/lists/hall-train.txt')
    path.write_text(edited := path.read_text().replace('attack,print', 'attack,paper'))
    assert 'left as you edited it' in prepare()
    add_people('f')
    assert 'was edited' in prepare(status=1)
    assert path.read_text() == edited


def test_what_cannot_be_paired_or_labelled_is_an_error():
    add_people(*'abc')
    write_image('source/a/live/1_depth.png')
    assert 'has no depth image to pair with' in prepare('--modalities', 'rgb', 'depth', status=1)
    write_image('source/a/real_mask/1.png')
    assert 'could mean a live face or an attack' in prepare(status=1)


def test_calibrating_takes_the_folders_labels_and_counts_videos(trained, data_root):
    for number, capture in enumerate(captures_of(data_root)):
        target = Path(f'mine/{"live" if number % 5 < 2 else "print"}/p{number // 5}/{number}.jpg')
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(capture['rgb'], target)
    command = ['calibrate', trained / 'best.pth', 'mine', '--out', 'new.pth']
    assert 'is print' in mmda(*command, '--live', status=1)
    assert 'needs 10 videos or lone captures of print or more, but there are 5' in mmda(
        *command, '--apcer', 10, status=1
    )
    assert 'Captures: 10 live, 15 print, from 10 videos' in mmda(*command)

    assert len(mmda('infer', 'new.pth', 'mine', '--pool').splitlines()) == 10
    assert len(mmda('infer', 'new.pth', 'mine/live/p0', '--pool').splitlines()) == 2
    mmda('infer', 'new.pth', 'mine', '--csv', 'verdicts.csv')
    figures = json.loads(mmda('metrics', 'verdicts.csv', '--by', 'video', '--json'))
    assert (figures['live'], figures['attacks']) == (5, 5)
