"""The picture of a comparison of losses."""

import numpy as np
from matplotlib.figure import Figure

from shrinkset.api.compare.result import LossResult
from shrinkset.report.figures import MAIN, MUTED, as_label, new_figure
from shrinkset.report.fit_plots import MOST_SCORES


def draw_losses(result: LossResult) -> Figure:
    table = {name: values[:MOST_SCORES] for name, values in result.columns().items()}
    rows, kept = np.arange(len(table["loss"])), table["in_confidence_set"]
    figure, (panel,) = new_figure(height=1.9 + 0.27 * len(rows))
    for chosen, colour, text in ((kept, MAIN, "in"), (~kept, MUTED, "outside")):
        if chosen.any():
            label = f"{text} the {100 * result.level:g}% set"
            panel.plot(table["loss"][chosen], rows[chosen], "o", c=colour, label=label)
    panel.set_yticks(rows, [as_label(name) for name in table["family"]])
    panel.set(ylim=(len(rows) - 0.4, -0.6), xlabel="Mean loss")
    panel.set_title("The models with the lowest loss", loc="left")
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    return figure
