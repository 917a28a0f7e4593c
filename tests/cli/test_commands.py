from pathlib import Path

import pytest
from support import mmda, run

from mmda_plugin.cli import COMMANDS, main


@pytest.mark.parametrize('command', COMMANDS)
def test_help(command, capsys):
    with pytest.raises(SystemExit, match='0'):
        main([command, '--help'])
    assert f'mmda {command}' in capsys.readouterr().out


def test_the_demo_ends_with_a_labelled_table_and_can_be_repeated():
    first, again = (mmda('demo', '--smoke').partition('| domain')[2] for _ in range(2))
    assert all(part in first for part in ('replay (accepted)', 'synthetic', 'Zero-shot CLIP', 'report.html'))
    assert first == again
    assert Path('work_dirs/demo_smoke/report.html').is_file()


def test_the_demo_as_a_program_prints_no_warning_and_nothing_after_its_result():
    printed = run('sh', '-c', 'mmda demo --smoke 2>&1', PYTHONUNBUFFERED='')
    assert 'Warning' not in printed
    assert printed.endswith('report.html\n')


def test_a_program_runs_exit_handlers_and_keeps_its_status_and_buffered_output():
    program = """
import atexit, sys
from mmda_plugin import cli
cli.main = lambda arguments: atexit.register(print, 'handled') and 3
sys.exit(cli.program())
"""
    assert run('python', '-c', program, status=3, PYTHONUNBUFFERED='') == 'handled\n'


@pytest.mark.skipif(not Path('/dev/full').exists(), reason='needs a device that is always full')
def test_a_program_whose_output_is_lost_fails(trained):
    printed = run('sh', '-c', 'mmda metrics "$0" > /dev/full', trained, status=120, PYTHONUNBUFFERED='')
    assert 'No space left' in printed
    assert 'Traceback' not in printed


def test_a_mistyped_command_gets_a_suggestion():
    assert "meant 'infer'" in run('mmda', 'infre', status=2)


def test_commands_without_a_model_do_not_load_pytorch(trained, data_root):
    for command in (['metrics', trained], ['check', '--data-root', data_root]):
        imported = run('mmda', *command, PYTHONPROFILEIMPORTTIME='1')
        assert 'mmda_plugin.tables' in imported
        assert '| torch\n' not in imported.replace('  ', '').replace('|torch', '| torch')
