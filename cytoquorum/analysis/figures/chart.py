"""What a chart is, the style that all charts share, and how one becomes a file."""

import contextlib
import gc
import io
import threading
import warnings
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW, BLACK = "#CC79A7", "#56B4E9", "#F0E442", "#000000"
GREY, LIGHT_GREY, INK = "#8A8F98", "#D9DCE1", "#22262B"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, YELLOW, BLACK, GREY)

KINDS = ("svg", "png", "pdf")
# In inches. A chart's text shrinks with it, and at this width can still be read on a phone or in a journal's column.
WIDTH = 4.8
CROWDED_WIDTH = 6.4  # for more names than fit in that

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a `$` in a user's label is a dollar sign
    "text.usetex": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": LIGHT_GREY,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "image.composite_image": False,  # each picture keeps its own pixels
    "svg.fonttype": "none",  # text stays text: selectable, editable, and in any script
    "svg.hashsalt": "cytoquorum",  # the same chart gives the same bytes
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}
_SAVING: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_type": zlib.Z_RLE}},  # quick, and suits flat colours
}
DPI = 300
LATIN_FONT = Path(__file__).with_name("font") / "DejaVuSans-Latin.ttf"

# matplotlib's settings are global to the process.
_drawing = threading.Lock()


@dataclass(frozen=True)
class Chart:
    """A chart that is not drawn yet. The title and reading go beside the picture, as a journal's caption does."""

    name: str  # for addresses and file names, such as "bias-plot"
    title: str
    reading: str  # one sentence on what this chart shows for these data
    header: Sequence[str]  # with `rows`, the table behind the picture
    rows: Sequence[Sequence[Any]]
    draw: Callable[["Figure"], None]  # adds its axes to an empty figure
    size: tuple[float, float] = (WIDTH, 3.6)  # inches


def render(chart: Chart, kind: str = "svg") -> bytes:
    """Draw the chart as "svg", "png" (300 dpi) or "pdf"."""
    return render_each(chart, [kind])[kind]


def render_each(chart: Chart, kinds: Collection[str]) -> dict[str, bytes]:
    """The chart in several formats, built and laid out only once."""
    with _drawing, _collecting_once():
        import matplotlib
        from matplotlib.rcsetup import cycler

        with matplotlib.rc_context(STYLE | {"axes.prop_cycle": cycler(color=PALETTE)}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="Glyph .* missing from")
            return _files(chart, kinds)


@contextlib.contextmanager
def _collecting_once() -> Iterator[None]:
    """A figure is thousands of objects in cycles. They are freed together afterwards, and not searched meanwhile."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(0)
        if was_on:
            gc.enable()


def _files(chart: Chart, kinds: Collection[str]) -> dict[str, bytes]:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure(figsize=chart.size, dpi=DPI, layout="constrained")
    FigureCanvasAgg(figure)  # which keeps the sizes of texts from the layout for the PNG
    chart.draw(figure)
    # Left to `savefig`, the layout would cost a second pass over everything that is drawn.
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    figure.set_layout_engine(None)
    _use_latin_font(figure)
    return {kind: _saved(figure, kind) for kind in kinds}


def _saved(figure: "Figure", kind: str) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format=kind, dpi=DPI, **_SAVING[kind])
    return picture.getvalue()


def _use_latin_font(figure: "Figure") -> None:
    """A PDF holds the letters that it uses. Cutting them out of the whole font takes longer than drawing the chart."""
    from matplotlib.font_manager import get_font
    from matplotlib.text import Text

    letters = {"\n", *map(chr, get_font(LATIN_FONT).get_charmap())}
    for text in figure.findobj(Text):
        if letters.issuperset(text.get_text()) and text.get_fontweight() == text.get_fontstyle() == "normal":
            text.get_fontproperties().set_file(LATIN_FONT)


def printable(text: str) -> str:
    """A user's text without line breaks, or the control codes that break SVG and steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def short(name: str, length: int = 18) -> str:
    """A user's name for something, on one line and cut in the middle to fit an axis or a legend."""
    name = printable(name)
    if len(name) > length:
        name = f"{name[: length // 2]}…{name[-((length - 1) // 2) :]}"
    # matplotlib leaves out of a legend whatever starts with an underscore.
    return f" {name}" if name.startswith("_") else name
