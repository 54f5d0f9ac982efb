"""Show that a change leaves the answers alone, through the public interface only.

    python benchmarks/answers.py record FILE      # before the change
    python benchmarks/answers.py compare FILE     # after it

`compare` prints each case that differs, with its worst difference beside the accuracy
that the manual states, and exits with 1 if any is beyond it. Words must stay the same,
but for the digits in them. Ranks are reported, and may differ. An answer that is new
is ignored. FILE is a pickle, so compare only with one that you recorded.
"""

import argparse
import pickle
import re
import sys
import warnings
from collections.abc import Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np
from answer_cases import CASES, DRAWS

ROUNDING = 1e-9
USUAL = 0.001
"""The normal model's accuracy, which is also asked where the manual states none."""
INTERPOLATED, INTERPOLATED_FROM = 0.02, 10_000
GRID_LOGLIK, GRID_FROM = 1e-4, 600
ROUNDED_ERRORS_FROM = 50_000
COUNT_LIMITS = 0.002 / 0.0584
"""A tail within 0.002 of 0.025, over the normal density there."""
FIT_LOGLIK, FIT_RANGES, SET_DRAWS = 7.2e-7, 0.01, 4_000
CHANCE_PER_SD = 0.4
"""The most that a normal probability moves when its law moves by one SD."""
SIMULATION_ERRORS = 4
MOST_CHECKED_UNITS = 40
CATEGORIES = {"kind": ["a", "c"], "major_area": [1, 4]}


class Numbers(NamedTuple):
    """Values that may each move by `allowed` times `scale`."""

    values: np.ndarray
    scale: object
    allowed: object
    unit: str


def in_sds(values, sd, allowed):
    values = np.asarray(values, dtype=float)
    usable = np.isfinite(sd) & (np.asarray(sd) > 0)
    return Numbers(values, np.where(usable, sd, size_of(values)), allowed, "SD")


def size_of(values):
    return np.fmax(np.abs(values), USUAL)


def flatten(name, value):
    """Nested plain values as named texts and numbers, the latter held relatively."""
    if isinstance(value, Numbers):
        yield name, value
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from flatten(f"{name}.{key}", part)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for index, row in enumerate(value):
            first = next(iter(row.values()))
            unique = sum(next(iter(other.values())) == first for other in value) == 1
            yield from flatten(f"{name}[{first if unique else index}]", row)
    elif isinstance(value, str):
        yield name, value
    elif (values := np.asarray(value)).dtype.kind in "if" and values.size:
        yield name, Numbers(values.astype(float), size_of(values), USUAL, "of itself")
    else:
        yield name, " | ".join(map(str, values.ravel()))


def ask(questions):
    """All answers. A refusal or a crash is an answer too."""
    answers = {}
    for name, question in questions.items():
        try:
            answer = question()
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        answers.update(flatten(name, answer))
    return answers


def words(result):
    return {
        "summary": lambda: repr(result),
        "method": result.method,
        "notes": lambda: result.notes,
    }


def shrink_answers(result, case):
    if not hasattr(result, "estimate"):
        return ask({"table": result.to_dict})
    grouped = isinstance(result, Mapping)
    parts = list(result.values()) if grouped else [result]
    first, units = parts[0], max(len(part.estimate) for part in parts)
    model = first.to_dict()["model"] if units < INTERPOLATED_FROM else {}
    # Ratios have their SD on the log scale.
    scaled = np.log if model.get("log") else np.asarray
    sd, centre, limits = result.sd, USUAL, USUAL
    if case.startswith("counts"):
        limits = COUNT_LIMITS
    elif units > INTERPOLATED_FROM and "normal prior" not in case:
        centre = limits = INTERPOLATED
    elif units < ROUNDED_ERRORS_FROM and not model.get("priors"):
        # The manual gives these limits' accuracy in the units' own standard errors.
        with np.errstate(all="ignore"):
            ratio = result.raw.sd / sd
        limits = USUAL * np.where(np.isfinite(ratio), np.fmax(ratio, 1), 1)
    if "simulated" in case:
        limits = SIMULATION_ERRORS / DRAWS**0.5
    threshold = float(np.nanquantile(result.raw.estimate, 0.6))

    def chance(values):
        return Numbers(values, CHANCE_PER_SD, limits, "SD")

    def spread(of, sd, limits):
        return {
            "estimate": lambda: in_sds(scaled(of.estimate), sd, centre),
            "prior_mean": lambda: in_sds(scaled(of.prior_mean), sd, centre),
            "lower": lambda: in_sds(scaled(of.lower), sd, limits),
            "upper": lambda: in_sds(scaled(of.upper), sd, limits),
            "sd": lambda: in_sds(of.sd, sd, limits),
        }

    def predictions():
        names = first.coefficient_names[1:]
        new = {re.split(r"\W", name)[0]: [0.1, 1.0] for name in names}
        new |= {k: v for k, v in CATEGORIES.items() if k in new}
        if "prior_mean column" in case:
            new = {"x": [0.1, 1.0]}
        found = first.predict(new or None)
        return ask(spread(found, found.sd, np.min(limits)))

    def discoveries():
        found = result.discoveries(threshold, fdr=0.1)
        return {k: chance(getattr(found, k)) for k in ("probability", "q_value")} | {
            "selected": Numbers(1.0 * found.selected, 1, 0.5, "absolute")
        }

    def ranks():
        found = result.ranks()
        return Numbers(found.expected_rank, units, np.inf, "of the units")

    def check():
        found = first.check(tables=20)
        error = np.fmax(found.coverage_se, 0.005) * 2**0.5
        return {
            "interval": found.interval,
            "coverage": Numbers(found.coverage, error, SIMULATION_ERRORS, "SE"),
        }

    questions = spread(result, sd, limits) | words(result)
    questions |= {
        "shrinkage": lambda: Numbers(result.shrinkage, 1, centre, "absolute"),
        "raw": lambda: np.array([result.raw.lower, result.raw.upper]),
        "row_notes": lambda: [f"{i}: {n}" for i, n in enumerate(result.row_notes) if n],
        "prior": lambda: [part.prior for part in parts],
        "prior_variance": lambda: first.prior_variance,
        "prior_variance_interval": lambda: first.prior_variance_interval,
        "prior_strength": lambda: first.prior_strength,
        "priors": lambda: model.get("priors"),
        "coefficients": lambda: in_sds(
            first.coefficients, first.coefficient_se, centre
        ),
        "coefficient_se": lambda: first.coefficient_se,
        "loglik": lambda: Numbers(
            np.array(first.loglik, dtype=float),
            1,
            GRID_LOGLIK * units if units > GRID_FROM else USUAL,
            "absolute",
        ),
        "predict": predictions,
        "probability_above": lambda: chance(result.probability_above(threshold)),
    }
    if units < INTERPOLATED_FROM // 4:
        questions |= {"discoveries": discoveries, "ranks": ranks}
    if units <= MOST_CHECKED_UNITS and "=" not in case:
        questions["check"] = check
    return ask(questions)


def set_answers(result, case):
    questions = words(result) | {"table": result.to_dict}
    if not isinstance(result, Mapping) or hasattr(result, "best"):
        pair = list(result.p_values)[:2]
        methods = ["auto", "vuong", "linhart", "tracking"]
        methods += ["cox"] * any(name in case for name in ("cars", "beef", "lung"))
        for method in methods:
            questions[method] = lambda m=method: result.test(*pair, method=m).to_dict()
    if case.startswith("fit") and hasattr(result, "best") and "=" not in case:
        questions |= {
            "quantile": lambda: quantile_ranges(result.quantile([0.5, 0.99])),
            "goodness": lambda: result.goodness().to_dict(),
            "region": lambda: {
                name: Numbers(np.array(ends), np.ptp(ends), FIT_RANGES, "of the range")
                for name, ends in result.region(result.best, level=0.95).bounds.items()
            },
        }
    answers = ask(questions)
    for name, answer in answers.items():
        if isinstance(answer, str):
            continue
        values = answer.values
        if name.endswith(".loglik"):
            answers[name] = Numbers(values, 1, FIT_LOGLIK, "absolute")
        elif name.startswith("table") and name.endswith(".p_value"):
            error = np.sqrt(2 * (values * (1 - values) + 1 / SET_DRAWS) / SET_DRAWS)
            answers[name] = Numbers(values, error, SIMULATION_ERRORS, "SE")
    return answers


def quantile_ranges(found):
    width = found.upper - found.lower
    width = np.where(np.isfinite(width), width, size_of(found.best))
    return {"best": found.best, "average": found.average} | {
        end: Numbers(getattr(found, end), width, FIT_RANGES, "of the range")
        for end in ("lower", "upper")
    }


def answers_to(case, call):
    read = shrink_answers if case.startswith(("shrink", "counts")) else set_answers
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        answers = ask({"": lambda: read(call(), case)})
    said = {str(w.message) for w in caught if w.category.__name__.startswith("Shrink")}
    named = {name.lstrip(".") or "refusal": a for name, a in answers.items()}
    return named | {"warnings": " | ".join(sorted(said))}


def difference(old, new):
    """How far beyond what is allowed `new` is (over 1 fails), in words; or None."""
    if new is None:
        return np.inf, "is gone"
    if isinstance(old, str) and isinstance(new, str):
        return None if old == new else text_difference(old, new)
    if isinstance(old, str) or isinstance(new, str):
        shown = (a if isinstance(a, str) else "numbers" for a in (old, new))
        return np.inf, "was {:.100}, is {:.200}".format(*shown)
    if old.values.shape != new.values.shape:
        return np.inf, f"had shape {old.values.shape}, has {new.values.shape}"
    same = (old.values == new.values) | np.isnan(old.values) & np.isnan(new.values)
    with np.errstate(all="ignore"):
        moved = np.where(same, 0, np.abs(new.values - old.values) / old.scale)
    moved = np.where(np.isnan(moved), np.inf, moved).ravel()
    if moved.max(initial=0) <= ROUNDING:
        return None
    allowed = np.broadcast_to(old.allowed, old.values.shape).ravel()
    if np.isinf(allowed).all():
        return 0, f"moved {moved.max():.2g} {old.unit} (may differ)"
    i = np.argmax(moved / allowed)
    return moved[i] / allowed[i], (
        f"moved {moved[i]:.2g} {old.unit} (accuracy {allowed[i]:.2g}): "
        f"[{i}] was {old.values.flat[i]:.6g}, is {new.values.flat[i]:.6g}"
    )


def text_difference(old, new):
    def outline(text):
        return re.sub(r"-?\d[\d.,]*(e[-+]?\d+)?", "0", text).split()

    before, after = outline(old), outline(new)
    for kind, i, j, k, n in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            was, now = " ".join(before[i:j]), " ".join(after[k:n])
            return np.inf, f"said {was[:80]!r}, says {now[:80]!r}"
    return 0, "differs in digits or spacing"


def report(case, old, new, lines):
    """Print the worst differences, and return "same", "within" or "BEYOND"."""
    if "refusal" in new and "refusal" not in old:
        old = {"refusal": "an answer"}
    found = [(*d, name) for name in old if (d := difference(old[name], new.get(name)))]
    if not found:
        return "same"
    found.sort(key=lambda entry: -entry[0])
    beyond = sum(excess > 1 for excess, _, _ in found)
    verdict = "BEYOND" if beyond else "within"
    print(f"{verdict} {case}: {len(found)} answers differ, {beyond} beyond accuracy")
    for _, text, name in found[: min(max(beyond, 1), lines)]:
        print(f"    {name} {text}", flush=True)
    return verdict


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--only", choices=list(CASES), action="append")
    parser.add_argument("--match", default="", help="part of a case's name")
    parser.add_argument("--lines", type=int, default=4, help="most lines for a case")
    options = parser.parse_args()
    calls = {
        case: call
        for job in options.only or CASES
        for name, call in CASES[job]()
        if options.match in (case := f"{job}: {name}")
    }
    if options.action == "record":
        recorded = {case: answers_to(case, call) for case, call in calls.items()}
        options.file.write_bytes(pickle.dumps(recorded))
        print(f"{len(recorded)} cases, {sum(map(len, recorded.values())):,} answers")
        return
    recorded = pickle.loads(options.file.read_bytes())
    verdicts = [
        report(case, recorded[case], answers_to(case, call), options.lines)
        for case, call in calls.items()
        if case in recorded
    ]
    print(", ".join(f"{verdicts.count(v)} {v}" for v in ("same", "within", "BEYOND")))
    sys.exit(not verdicts or "BEYOND" in verdicts)


if __name__ == "__main__":
    main()
