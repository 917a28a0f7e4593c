"""The converters, on containers built to the owners' documented shapes."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from support import mmda, write_image

from mmda_plugin.datasets.lists import read_lists
from mmda_plugin.runtime.images import read_capture

ROOT = Path('data')
SPLITS = ('train', 'val', 'test')


def state(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob('*')}


def prepare(*arguments, status=0):
    before = state('source')
    printed = mmda('prepare', arguments[0], 'source', *arguments[1:], status=status)
    assert state('source') == before
    return printed


def listed(domain):
    return {split: list(read_lists([ROOT / f'lists/{domain}-{split}.txt'], ROOT)) for split in SPLITS}


def levels(capture):
    return read_capture([ROOT / path for path in capture.paths], ['rgb', 'depth', 'ir'], 4)[..., 0, 0]


def give_lists(domain, rows):
    (ROOT / 'lists').mkdir(parents=True, exist_ok=True)
    for split, row in zip(SPLITS, rows, strict=True):
        (ROOT / f'lists/{domain}-{split}.txt').write_text(row)


def write_video(folder, colour='color', frames=5):
    for number, part in enumerate((colour, 'depth', 'ir')):
        for frame in range(1, frames + 1):
            write_image(f'source/{folder}/{part}/{frame:04d}.jpg', number)


def write_hdf5(stream, video, values, frames, nesting=''):
    path = Path(f'source/preprocessed-face-station_{stream}/{nesting}{video}.hdf5')
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, 'w') as file:
        file.create_group('FrameIndexes')
        for frame in frames:
            file[f'Frame_{frame}/array'] = np.broadcast_to(np.uint8(values)[:, None, None], (len(values), 128, 128))


WMCA = ('002_09_000_0_00', '003_09_000_3_01', '001_09_000_4_02')


@pytest.fixture
def wmca():
    for video in WMCA:
        write_hdf5('RGB', video, [200, 100, 30], range(40), 'face-station/01.01.18/')
        write_hdf5('CDIT', video, [10, 60, 150, 240], range(2, 38 if video != WMCA[2] else 30))


def test_wmca_round_trip_and_resume(wmca):
    assert 'not comparable' in prepare('wmca')
    rows = listed('W')
    assert [(len(part), part[0].label, part[0].attack_type) for part in rows.values()] == [
        (3, 1, ''),
        (3, 0, 'print'),
        (3, 0, 'replay'),
    ]
    assert rows['train'][0].paths[0] == f'WMCA-Image/R_CDIT/{WMCA[0]}/color/0012.jpg'
    np.testing.assert_allclose(levels(rows['train'][0]), [[200, 100, 30], [60] * 3, [150] * 3], atol=2)
    kept = ROOT / rows['val'][0].paths[0]
    written = kept.stat().st_mtime_ns
    (ROOT / rows['train'][0].paths[1]).unlink()
    prepare('wmca')
    assert kept.stat().st_mtime_ns == written
    assert (ROOT / rows['train'][0].paths[1]).is_file()


def test_given_lists_are_kept_when_filled_and_set_aside_when_not(wmca):
    rows = [f'WMCA-Image/R_CDIT/{video}/color/0033.jpg {int(video == WMCA[0])}' for video in WMCA]
    give_lists('W', rows)
    assert 'lacks 1 of the 3' in prepare('wmca')
    assert (ROOT / 'lists/original/W-test.txt').read_text() == rows[2]
    write_hdf5('CDIT', WMCA[2], [10, 60, 150, 240], range(40))
    assert 'Ready' in prepare('wmca')
    assert (ROOT / 'lists/W-test.txt').read_text() == rows[2]


def test_wmca_partition(wmca):
    groups = zip(WMCA, ('eval', 'train', 'dev'), ('bonafide', 'attack', 'attack'), strict=True)
    rows = [f'0,1,face-station/day/{video},{group},{label}' for video, group, label in groups]
    Path('p.csv').write_text('\n'.join([',client_id,filepath,group,label', *rows]))
    prepare('wmca', '--partition', 'p.csv')
    assert [part[0].subject for part in listed('W').values()] == ['003', '001', '002']


def test_a_container_of_another_shape_is_named(wmca):
    write_hdf5('CDIT', WMCA[1], [1, 2], range(40))
    assert f'{WMCA[1]}.hdf5: Frame_' in prepare('wmca', status=1)


@pytest.fixture
def padisi():
    Path('source').mkdir()
    data = np.zeros((1, 22, 320, 256), np.float32)
    data[0, :5] = np.array([29.2, 99.2, 199.2, 149.2, 59.2])[:, None, None] / 255
    truth, partition = ['trial_id,ground_truth,participant_id,age'], ['transaction_id,trial_id,partition_name']
    for trial, code, split in [
        ('00123e45', 'm00000', 'train'),
        ('00000017', 'm50504', 'valid'),
        ('zzzzzzzz', 'm50901', 'test'),
    ]:
        np.savez_compressed(f'source/ID_abc_{trial}_FACE_NEUTRAL.npz', data=data)
        truth.append(f'{trial},{code},person-{split},secret')
        partition.append(f'abc,{trial},{split}')
    Path('source/face_ground_truth.csv').write_text('\n'.join(truth))
    Path('p.csv').write_text('\n'.join(partition))


def test_padisi_round_trip(padisi):
    prepare('padisi', '--partition', 'p.csv')
    rows = listed('P')
    assert [part[0].attack_type for part in rows.values()] == ['', 'transparent_mask', 'tattoo']
    assert rows['train'][0].paths[0] == 'PADISI/00123e45/color.jpg'
    np.testing.assert_allclose(levels(rows['train'][0])[0], [200, 100, 30], atol=2)
    assert levels(rows['train'][0])[1:, 0].tolist() == [60, 150]
    assert not any(b'secret' in path.read_bytes() for path in ROOT.rglob('*.*'))


def test_padisi_lists_of_bare_names_gain_attack_types(padisi):
    give_lists('P', ['00123e45.npz\t1', '00000017.npz\t0', 'zzzzzzzz.npz\t0'])
    assert 'Ready' in prepare('padisi')
    assert listed('P')['test'][0][3:6] == ('tattoo', 'PADISI/zzzzzzzz', 'person-test')


@pytest.mark.parametrize(
    ('race', 'mask', 'colour', 'place'),
    [
        ('CeFA-Race/CeFA-Race', 'CeFA-Mask', 'profile', 'CeFA/CeFA-Race'),
        ('CASIA_CeFA/Ethnicity', 'CASIA_CeFA/Mask', 'color', 'CASIA_CeFA/Ethnicity'),
    ],
)
def test_cefa_layouts(race, mask, colour, place):
    for subject in ('199', '200', '300'):
        for ending in ('1_1_1', '3_1_4'):
            write_video(f'{race}/EA/EA-{subject}/3_{subject}_{ending}', colour)
    write_video(f'{mask}/3D-Mask/900/1_900_0_0_2_1_1', colour)
    Path(f'source/{mask}/3D-Mask/900/1_900_0_0_2_1_1/ir/0003.jpg').unlink()
    prepare('cefa')
    rows = listed('C')
    assert [len(part) for part in rows.values()] == [6, 6, 9]
    assert {row.attack_type for row in rows['test']} == {'', 'replay', '3d_mask'}
    assert rows['val'][0].paths[0].startswith(f'{place}/EA/EA-200/3_200_1_1_1/{colour}/')
    assert all((ROOT / path).is_file() for part in rows.values() for row in part for path in row.paths)


@pytest.mark.parametrize(
    'layout', ['CASIA-SURF-CROP/{kind}_part/{kind}_{split}_part', 'CASIA_SURF/Data/{folder}/{kind}_part']
)
def test_surf_named_layouts(layout):
    for split, folder in zip(SPLITS, ('Training', 'Val', 'Testing'), strict=True):
        for kind, video in (('real', 'real'), ('fake', '04_en_b')):
            write_video(f'{layout.format(kind=kind, split=split, folder=folder)}/CLKJ_{split}1/{video}.rssdk')
    assert 'not comparable' in prepare('surf')
    for split, rows in listed('S').items():
        assert sorted((row.subject, row.label) for row in rows) == [
            (f'CLKJ_{split}1', label) for label in [0] * 3 + [1] * 3
        ]


def test_surf_challenge_takes_labelled_lists_and_holds_out_the_rest():
    for subject in range(5):
        write_video(f'Training/real_part/CLKJ_{subject}/real.rssdk')
        write_video(f'Training/fake_part/CLKJ_{subject}/04_en_b.rssdk')
    names = [f'Val/0000/000007-{part}.jpg' for part in ('color', 'depth', 'ir')]
    for name in names:
        write_image(f'source/{name}')
    Path('source/val_public_list.txt').write_text(' '.join(names) + ' \n')
    Path('source/val_private_list.txt').write_text(' '.join(names) + ' 1\n')
    prepare('surf')
    rows = listed('S')
    assert [len(part) for part in rows.values()] == [24, 1, 6]
    assert not {row.subject for row in rows['train']} & {row.subject for row in rows['test']}


@pytest.mark.parametrize(
    ('live', 'attack'),
    [('{}/live', '{}/print'), ('Real/{}', 'print/{}'), ('live/{}/take1', 'spoof/print/{}')],
)
def test_own_captures_are_split_by_subject(live, attack):
    for subject in range(7):
        write_video(live.format(f's{subject}'), frames=2)
        for name in ('1_rgb.jpg', '1_depth.png', '1_ir.png'):
            write_image(f'source/{attack.format(f"s{subject}")}/{name}')
    prepare('folder', '--domain', 'hall')
    rows = listed('hall')
    subjects = [{row.subject for row in part} for part in rows.values()]
    assert list(map(len, subjects)) == [5, 1, 1]
    assert len(set.union(*subjects)) == 7
    assert all({row.attack_type for row in part} == {'', 'print'} for part in rows.values())
    assert all((ROOT / path).is_file() for row in rows['train'] for path in row.paths)


def test_a_data_root_inside_the_source_is_refused(wmca):
    assert 'inside the source' in prepare('wmca', '--data-root', 'source/out', status=1)
