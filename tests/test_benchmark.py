from support import ROOT, run


def test_the_benchmark_runs():
    printed = run('python', ROOT / 'tools/benchmark.py', '--smoke', '--only', 'capture', '--seconds', 0)
    assert all(part in printed for part in ('one capture, RGB alone', 'share of peak', 'samples a second'))
