"""The same as ``mmda train``."""

import sys

from mmda_plugin.cli import program

if __name__ == '__main__':
    sys.exit(program('train'))
