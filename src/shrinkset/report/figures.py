"""The look that all plots share."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MAIN, ACCENT = COLOURS[:2]
MUTED = "#8C8C8C"
LONGEST_LABEL, LONGEST_TITLE = 28, 70


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show a figure made without pyplot only if it has this."""
        from io import BytesIO

        self.savefig(png := BytesIO(), format="png")
        return png.getvalue()


def new_figure(
    panels: int = 1, *, width: float = 6.8, height: float = 4.4
) -> tuple[Figure, Sequence[Axes]]:
    """Panels side by side. Without pyplot, no window opens and nothing leaks."""
    figure = _Figure(figsize=(width, height), layout="constrained")
    axes = [figure.add_subplot(1, panels, i + 1) for i in range(panels)]
    for panel in axes:
        panel.set_prop_cycle(color=COLOURS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#E8E8E8", linewidth=0.6)
        panel.set_axisbelow(True)
    return figure, axes


def as_label(text: object, longest: int = LONGEST_LABEL) -> str:
    """Users' text, short and literal: Matplotlib would parse $...$ as a formula."""
    label = "".join(c if c.isprintable() else " " for c in str(text))
    if len(label) > longest:
        label = label[: longest - 1] + "…"
    return label.replace("$", r"\$")
