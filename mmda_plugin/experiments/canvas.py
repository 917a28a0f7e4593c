"""One look for every figure, drawn with no display."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

LIVE, ATTACK = '#0072b2', '#d55e00'  # told apart with any colour vision
_STYLE: Any = {
    'axes.spines.top': False,
    'axes.spines.right': False,
    'axes.grid': True,
    'axes.axisbelow': True,
    'grid.alpha': 0.25,
    'legend.frameon': False,
    'font.size': 9,
    'text.parse_math': False,  # names from users' lists are text
}


class Canvas:
    """``png`` is filled when the ``drawing`` block ends."""

    png = b''

    def __init__(self, rows: int, columns: int, panel: tuple[float, float]) -> None:
        self.figure = Figure(figsize=(panel[0] * columns, panel[1] * rows), layout='constrained')
        self.axes = self.figure.subplots(rows, columns, squeeze=False).ravel()


@contextmanager
def drawing(rows: int, columns: int, mark: str = 'mmda', panel: tuple[float, float] = (3.8, 3.2)) -> Iterator[Canvas]:
    """``mark`` goes in the file, and ``panel`` is each one's size in inches."""
    with matplotlib.rc_context(_STYLE):
        canvas = Canvas(rows, columns, panel)
        yield canvas
        image = io.BytesIO()
        canvas.figure.savefig(image, format='png', dpi=130, metadata={'Software': mark})
        canvas.png = image.getvalue()
