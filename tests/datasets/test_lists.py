import csv
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import CASES, write_image

from mmda_plugin.datasets import lists
from mmda_plugin.datasets.lists import read_lists
from mmda_plugin.errors import MMDAError
from mmda_plugin.names import describe

A, B = 'a/color/1.jpg a/depth/1.jpg a/ir/1.jpg', 'b/color/1.jpg b/depth/1.jpg b/ir/1.jpg'
CLEAN = f'{A} 1\n{B} 0\n'
HEADED = f'rgb depth ir label\n{CLEAN}'


def read(text, name='list.txt', **options):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return list(read_lists([name], Path(), **options))


@pytest.mark.parametrize(
    'text',
    [
        f'{A} 1\r\n{B} 0',
        f'{A} 1\r{B} 0',
        f'\ufeff\n\n{A}  1.0 \n \n# a remark\n{B}\t0.0\n\n',
        CLEAN.replace('/', '\\'),
        *[text.replace(' ', separator) for text in (CLEAN, HEADED) for separator in (',', ';', '\t', '|', ', ')],
        f'My list, second try\n\n{HEADED.replace(" ", ";")};;;\n',
        *[f'Saved on 01/02/2026\n{text}' for text in (CLEAN, HEADED)],
        f'# rgb and depth of my camera\n{A} 1E+00\n{B} 0\n',
        '# label ir rgb depth\n1 a/ir/1.jpg a/color/1.jpg a/depth/1.jpg\n0 b/ir/1.jpg b/color/1.jpg b/depth/1.jpg',
        f'{A} Live\n{B} SPOOF\n',
        f'{A} bona-fide\n{B} attack\n',
        f'{A} real\n{B} fake\n',
        f'{A} TRUE\n{B} FALSE\n',
        f'# 0 is live\n{A} 0\n{B} 1\n',
        'a/color/1.jpg 1\nb/color/1.jpg 0\n',
        ',Label,IR Path,notes,Colour,DEPTH\n0,1,a/ir/1.jpg,"two\nlines",a/color/1.jpg,a/depth/1.jpg\n'
        '1,0,b/ir/1.jpg,,b/color/1.jpg,b/depth/1.jpg\n',
    ],
)
def test_every_saving_reads_the_same(text):
    assert [(row.paths, row.label) for row in read(text)] == [(tuple(A.split()), 1), (tuple(B.split()), 0)]


@pytest.mark.parametrize('separator', [' ', ','])
def test_quoted_paths_keep_their_spaces(separator):
    (row,) = read(separator.join(['"my, face/c.jpg"', '"my, face/d.jpg"', '-', '1']))
    assert row.paths == ('my, face/c.jpg', 'my, face/d.jpg', '')


def test_optional_columns_and_missing_modalities():
    (row,) = read('rgb,depth,ir,label,domain,attack_type,video,subject\nr.png,,i.png,0,hall,Doll,v7,s3\n')
    assert row[:6] == (('r.png', '', 'i.png'), 0, 'hall', 'doll', 'v7', 's3')


def test_short_forms():
    (row,) = read('00e12345.npz\t1\n', 'P-val.txt')
    assert (row.paths[1], row.name, row.domain) == ('PADISI/00e12345/depth.jpg', '00e12345.npz', 'P')
    (row,) = read('Val/07-color.jpg \n')
    assert (row.paths[2], row.label) == ('Val/07-ir.jpg', -1)
    for frame in (10, 9):
        write_image(f'clip/profile/{frame}.jpg')
    assert [row.paths[2] for row in read('clip 1\n')] == ['clip/ir/9.jpg', 'clip/ir/10.jpg']


def test_a_model_with_other_modalities_gets_the_right_columns():
    assert read(CLEAN, modalities=['ir', 'thermal'])[0].paths == ('a/ir/1.jpg', 'a/thermal/1.jpg')


@pytest.mark.parametrize(
    ('folder', 'facts'),
    [
        ('x/700_01_000_0_00', ('W', 'live', '700')),
        ('x/700_02_011_3_10', ('W', 'replay', '700')),
        ('x/700_02_011_3_11', ('W', 'print', '700')),
        ('x/700_02_011_1_13', ('W', 'rigid_mask', '700')),
        ('x/700_02_011_2_80', ('W', 'flexible_mask', '700')),
        ('x/EA-777/3_777_3_1_2', ('C', 'print', '3_777')),
        ('x/3D-Mask/777/1_777_0_0_2_1_1', ('C', '3d_mask', '3d_mask_777')),
        ('x/CLKJ_ZZ1/real.rssdk', ('S', 'live', 'CLKJ_ZZ1')),
        ('x/CLKJ_ZZ1/06_enm_b.rssdk', ('S', '06_enm_b', 'CLKJ_ZZ1')),
        ('real/anything', ('', '', '')),
    ],
)
def test_names_tell_class_subject_and_video(folder, facts):
    assert describe(f'{folder}/color/1.jpg') == (*facts, folder)


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('s/real.rssdk/color/1.jpg 0\n', r'line 1: the label 0 means attack.*named live.*# 0 is live'),
        ('s/01_e_s.rssdk/color/1.jpg live\n', r'line 1: .*named 01_e_s\.$'),
        (f'{A} 1\n{B} 1\n', 'every label is 1'),
        (f'{A} 1\n\n{B} 2\n', "line 3: '2' is not a label"),
        (f'{A} 2\n{CLEAN}', 'a/color/1.jpg'),
        (f'my face/color/1.jpg 1\n{CLEAN}', 'my face'),
        (f'clip 1\n{CLEAN}', 'clip'),
        (f'{A} 1\n{B}\n', 'line 2: no label'),
        (f'{CLEAN}my face/color/1.jpg 1\n', 'line 3: expected'),
        (f'{CLEAN}{A} {B} 1\n', 'line 3: expected'),
        (f'{CLEAN}"{A} 1\n', 'line 3: a quotation mark'),
        (f'{CLEAN}{A} 1\0\n', 'line 3: a NUL'),
        ('face.jpg 1\n', 'line 1: no depth path'),
        ('gone/clip 1\n', 'line 1: .*neither an image nor a video folder'),
        ('rgb,color,label\na.jpg,b.jpg,1\n', 'more than one column for rgb'),
        ('\n\n', 'no rows'),
        ('rgb,label,notes\na/color/1.jpg,1,"wide\nb/color/1.jpg,0,7"\n', 'line 2: a quotation mark'),
        ('rgb,label,left,top\na/color/1.jpg,1,5,5\n', 'no whole box'),
        (f'# 0 is live\n{CLEAN}# 1 is live', 'one remark says'),
    ],
)
def test_faults_name_the_file_line_and_cause(text, message):
    with pytest.raises(MMDAError, match=rf'^list\.txt.*{message}'):
        read(text, labelled=True)


def test_declaring_the_live_label_allows_one_class():
    assert [row.label for row in read('s/real.rssdk/color/1.jpg 0\n', live_label=0, labelled=True)] == [1]


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(lists, 'MAX_ROWS', 3)
    with pytest.raises(MMDAError, match='limit of 3'):
        read(CLEAN * 2)


@pytest.mark.parametrize('seed', range(30))
def test_no_row_is_lost_between_writing_and_reading(seed):
    rng = np.random.default_rng(seed)
    separator, encoding = rng.choice([',', ';', '\t', '|']), rng.choice(['utf-8', 'utf-8-sig', 'utf-16', 'cp1252'])
    texts = ['7" tablet', '"', 'a, b; c', 'two\nlines', '', "it's", 'Zoë', '#3', '€ 5 | £']
    rows = [(f'{rng.choice(texts[4:7])}{n}.jpg', int(rng.integers(2)), rng.choice(texts)) for n in range(30)]
    text = io.StringIO(newline='')
    writer = csv.writer(text, delimiter=str(separator))
    for row in [('rgb', 'label', 'notes'), *rows]:
        text.write(rng.choice(['', '', '\r\n', '# a 7" screen\r\n', f'#x.jpg{separator}1{separator}\r\n']))
        writer.writerow(row)
    found = read(text.getvalue().encode(encoding), modalities=['rgb'])
    assert [(row.paths[0], row.label) for row in found] == [row[:2] for row in rows]


def test_the_shared_cases():
    assert len(read_lists([CASES / 'lists/quotes_in_remarks.csv'], CASES)) == 4
    assert read_lists([CASES / 'lists/labels_withheld.txt'], CASES).labels.tolist() == [-1]
    with pytest.raises(MMDAError, match='line 2: the label 1 means live, but the capture is named replay'):
        read_lists([CASES / 'lists/label_contradicts_type.csv'], CASES)


@pytest.mark.parametrize('remark', ['#0 is live', '  # note: 0  is  LIVE', '"# 0 = live, as the owners have it",,'])
def test_a_declaration_holds_wherever_it_stands(remark):
    assert [row.label for row in read(f'{HEADED.replace(" ", ",")}{remark}\n')] == [0, 1]


def test_columns_that_look_like_modalities_are_used_or_refused():
    (row,) = read('Color Image,depth_map,ir_image\na/color/1.jpg,d.png,i.png\n')
    assert row.paths == ('a/color/1.jpg', 'd.png', 'i.png')
    with pytest.raises(MMDAError, match='the column kinect_depth may hold the depth paths'):
        read('rgb,kinect_depth,label\na/color/1.jpg,d.png,1\n')


@pytest.mark.parametrize(
    ('header', 'cells'),
    [
        ('Left,Top,Right,Bottom', '5,6,25,36'),
        ('x,y,w,h', '5,6,20,30'),
        ('xmin,ymin,xmax,ymax', '5,6,25,36'),
        ('box', '"[5, 6, 25, 36]"'),
    ],
)
def test_boxes(header, cells):
    assert [row.box for row in read(f'rgb,{header}\na.jpg,{cells}\nb.jpg\n', modalities=['rgb'])] == [
        (5, 6, 25, 36),
        None,
    ]


def test_domains_that_differ_in_case_are_one():
    assert {row.domain for row in read('rgb,domain\na.jpg,Hall\nb.jpg,HALL\n', modalities=['rgb'])} == {'Hall'}


def test_a_workbook_is_named_as_one():
    with zipfile.ZipFile('list.csv', 'w') as workbook:
        workbook.writestr('xl/workbook.xml', '')
    with pytest.raises(MMDAError, match='workbook'):
        read_lists(['list.csv'], Path())


@pytest.mark.parametrize('name', ['€', '°лицо½', '顔'])
def test_utf_8_is_never_taken_for_another_encoding(name):
    assert read(f'rgb,label\n{name}.jpg,1\n', modalities=['rgb'])[0].paths == (f'{name}.jpg',)


@pytest.mark.parametrize('header', ['', 'rgb,label\n'])
def test_a_quoted_path_that_starts_with_a_hash_is_a_row(header):
    rows = read(f'"# a remark, quoted",\n{header}"#1.jpg",1\n./#2.jpg,0\n', modalities=['rgb'])
    assert [row.name for row in rows] == ['#1.jpg', './#2.jpg']
