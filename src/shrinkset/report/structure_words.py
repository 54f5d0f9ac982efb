"""What a model with case mix, effects, time or neighbours assumes and found."""

import numpy as np

from shrinkset.api.shrink.analysis import Analysis
from shrinkset.api.shrink.structure.result import LinkedTask
from shrinkset.shrinkage.posteriors.linked import LinkedSolution

PLAIN = {
    "nested": "Units in the same {name} share an effect, which is part of their value.",
    "crossed": "Each {name} has an effect, which was taken out of the units' values.",
    "neighbours": "Neighbours may be alike, as far as the data show it.",
    "drift": "Each unit has a lasting level, and a departure from it that drifts.",
    "trend": "All units also move together from one {name} to the next.",
}
FORMAL = {
    "unit": "independent effects of {name}",
    "nested": "independent effects of {name}",
    "crossed": "independent, crossed effects of {name}, which are set to zero in the "
    "units' values",
    "neighbours": "a scaled conditional autoregression on the neighbours (Besag, York "
    "and Mollié 1991)",
    "drift": "a first-order autoregression in time for each unit",
    "trend": "a random walk in {name} that all units share",
}
ROWS = {"identity": "normal", "log": "Poisson", "logit": "binomial"}
ESTIMATORS = {
    "adjusted": "Variances are posterior geometric means",
    "reml": "Variances were estimated by restricted maximum likelihood",
    "ml": "Variances were estimated by maximum likelihood",
}


def _parts(analysis: Analysis) -> tuple[LinkedTask, LinkedSolution]:
    task, solution = analysis.task, analysis.solution
    assert isinstance(task, LinkedTask) and isinstance(solution, LinkedSolution)
    return task, solution


def _covariates(task: LinkedTask, *, of_rows: bool) -> list[str]:
    own = zip(task.inputs.covariates, task.case_mix, strict=True)
    used = task.basis.used(task.inputs.covariates)
    return [c.name for c, mixed in own if mixed == of_rows and c.name in used]


def link_scale(analysis: Analysis) -> str:
    link = (
        "log" if analysis.reader.kind.log else _parts(analysis)[1].table.rows.link.name
    )
    return f" on the {link} scale" * (link != "identity")


def linked_target(analysis: Analysis) -> str:
    """What the units were pulled toward."""
    task = _parts(analysis)[0]
    sources = _covariates(task, of_rows=False) + [
        term.name
        for term, kind in zip(task.terms.terms, task.terms.kinds, strict=True)
        if kind in ("nested", "neighbours", "trend")
    ]
    return f"a prediction from {', '.join(sources)}" if sources else "their common mean"


def linked_model(
    analysis: Analysis, link: str, persistence: float | None
) -> tuple[str, str]:
    """The assumption in plain words, and the method for a paper."""
    (task, solution), method = _parts(analysis), analysis.method
    terms = list(zip(task.terms.kinds, task.terms.terms, strict=True))
    mix, working = (
        ", ".join(_covariates(task, of_rows=True)),
        solution.point.mode.working,
    )
    plain = [PLAIN[kind].format(name=term.name) for kind, term in terms[1:]]
    if mix:
        plain.insert(0, f"Each unit is shown at the whole table's mix of {mix}.")
    if len(terms) > 1:
        sizes = zip(terms, np.sqrt(solution.variances), strict=True)
        listed = ", ".join(f"{term.name} {sd:.3g}" for (_, term), sd in sizes)
        plain.append(
            f"Standard deviations of the effects{link_scale(analysis)}: {listed}."
        )
    if persistence is not None:
        plain.append(
            f"About {persistence:.0%} of a departure remains after one period."
        )
    if link != "identity" and working.dispersion > 1.005:
        plain.append(
            f"Rows vary {working.dispersion:.3g} times as much as {ROWS[link]} counts "
            "do, and count for that much less."
        )

    errors = "one unknown variance" if working.sums.count else "known variances"
    rows = f"with {errors}" if link == "identity" else f"with a {link} link"
    effects = "; ".join(FORMAL[kind].format(name=term.name) for kind, term in terms)
    formal = [
        f"{'Weighted rows' if task.weighted else 'Rows'} were modelled as "
        f"{ROWS[link]}, {rows}, in a mixed model with these normal effects: "
        f"{effects}."
    ]
    if mix:
        formal.append(f"Values are standardised to the whole table's rows for {mix}.")
    if link != "identity":
        formal.append(
            "The likelihood had a Gaussian variational approximation (Ormerod and Wand "
            "2012), and each unit's posterior was corrected by quadrature."
        )
    formal.append(f"{ESTIMATORS[method.estimator]}.")
    level = f"The {method.level * 100:g}% intervals"
    if solution.apart:
        formal.append(
            "The units' adjusted data were then shrunk as for independent units, with "
            f"a {analysis.facts and analysis.facts.name} prior. {level} are "
            "equal-tailed posterior intervals, widened for the error in the "
            "adjustment."
        )
    elif method.interval == "naive":
        formal.append(f"{level} treat the variances as known.")
    else:
        formal.append(
            f"{level} are equal-tailed posterior intervals, integrated over the "
            "coefficients and the variances. The prior on the variances' total is "
            "flat but for very large values, and that on their shares is Dirichlet."
        )
    return " ".join(plain) or "Each unit's rows were pooled.", " ".join(formal)
