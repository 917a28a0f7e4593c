"""The same as ``mmda test``."""

import sys

from mmda_plugin.cli import program

if __name__ == '__main__':
    sys.exit(program('test'))
