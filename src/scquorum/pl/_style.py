"""The colours, symbols and sizes that every plot shares."""

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
SKY_BLUE = "#56B4E9"
RED = "#D55E00"
YELLOW = "#F0E442"
BLACK = "#000000"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY_BLUE, RED, YELLOW, BLACK)
#: Cells with no label, as scanpy draws them.
GREY = "#d3d3d3"

FONT_SIZE = 8
#: The room for one labelled row or column.
ROW_INCHES = 0.19
#: The least room in which a column's name, turned upright, clears the next.
MIN_COLUMN_INCHES = 0.13
#: A heatmap stops growing at this many rows or columns, and names every second, third and so on.
MAX_NAMED = 160
#: A longer legend gets another column.
LEGEND_ROWS = 21

_SYMBOLS = "osD^v"


def color_of(i: int) -> str:
    """Return the colour of the i-th arm, method or modality."""
    return PALETTE[i % len(PALETTE)]


def symbol_of(i: int) -> str:
    """Return the shape of the points of the i-th arm or condition."""
    return _SYMBOLS[i % len(_SYMBOLS)]
