"""Saved priors. Run this file to add any missing sample of the current format."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

sys.path.insert(0, str(Path(__file__).parents[1]))
from engine.cases import CASES, HITS, SE, N, X, Y, applied, fitted

import shrinkset as ss
from shrinkset.api.shrink.saved import VERSION, _digest
from shrinkset.cli import main

KEPT = Path(__file__).parents[1] / "saved"
TABLE = {"y": Y, "se": SE, "age": X[:, 0], "ward": np.arange(len(Y)) % 3}


def sparse(rng, m):
    truth = np.where(rng.random(m) < 0.9, 0, rng.normal(0, 3, m))
    se = rng.uniform(0.5, 2, m)
    return truth, rng.normal(truth, se), se


def answers(result):
    return np.array([result.estimate, result.lower, result.upper])[:, :4]


@pytest.fixture(scope="module")
def by_ward():
    fit = ss.shrink(
        "y", "se", data=TABLE, covariates=["age", "ward"], categorical="ward"
    )
    return fit.export_prior()


@pytest.mark.parametrize("name", CASES)
def test_a_file_gives_the_answers_of_the_prior_that_it_came_from(name, tmp_path):
    fitted(name).export_prior().save(file := tmp_path / "prior.json")
    again = applied(name, ss.load_prior(file))
    assert_array_equal(answers(again), answers(applied(name)))
    # The first unit has no data, so it is new to the fit as well.
    own = answers(fitted(name))[:, 0]
    assert_allclose(answers(again)[1:, 0], own[1:], atol=0.03 * (own[2] - own[1]))
    assert "saved" in repr(again) and "learnt from 59" in repr(ss.load_prior(file))


@pytest.mark.parametrize("name", CASES)
def test_files_of_format_1_keep_their_answers(name):
    expected = json.loads((KEPT / "answers-1.json").read_text())[name]
    found = answers(
        applied(name, ss.load_prior(KEPT / f"{name.replace(' ', '-')}-1.json"))
    )
    assert_allclose(found, expected, atol=0.005 * np.ptp(expected, axis=0).min())


def test_one_new_unit_in_a_fresh_process_agrees_with_refitting(tmp_path):
    _, y, se = sparse(np.random.default_rng(0), 2000)
    ss.shrink(y, se).export_prior().save(file := tmp_path / "prior.json")
    assert file.stat().st_size < 200_000
    assert not any(f"{value:.6f}"[:7] in file.read_text() for value in y[y > 3])
    for value in (0.4, 6.0):
        (new := tmp_path / "new.csv").write_text(f"estimate,se\n{value},1\n")
        command = [
            "-m",
            "shrinkset",
            "shrink",
            new,
            "--prior",
            file,
            "--format",
            "json",
        ]
        (unit,) = json.loads(subprocess.check_output([sys.executable, *command]))[
            "units"
        ]
        refit = ss.shrink([value, *y], [1, *se])
        found = [unit[key] for key in ("shrunk", "shrunk_lower", "shrunk_upper")]
        assert_allclose(found, answers(refit)[:, 0], atol=0.1 * refit.sd[0])


@pytest.mark.parametrize("spread", [0.3, 2])
def test_a_prior_from_twenty_units_covers_new_ones(spread):
    rng, shares = np.random.default_rng(0), []
    truth, se = rng.normal(0, spread, (2, 80, 20)), rng.uniform(0.5, 2, (2, 80, 20))
    y = rng.normal(truth, se)
    fits = ss.shrink(y[0].ravel(), se[0].ravel(), by=np.arange(1600) // 20, n_jobs=1)
    for i, fit in fits.items():
        new = ss.shrink(y[1, i], se[1, i], prior=fit.export_prior())
        shares.append(np.mean((new.lower <= truth[1, i]) & (truth[1, i] <= new.upper)))
    assert np.mean(shares) > 0.95 - 3 * np.std(shares) / np.sqrt(len(shares))


def test_new_units_do_not_affect_one_another(by_ward):
    together = ss.shrink("y", "se", data=TABLE, prior=by_ward)
    alone = ss.shrink(
        "y", "se", data={k: v[2:3] for k, v in TABLE.items()}, prior=by_ward
    )
    assert_allclose(answers(alone)[:, 0], answers(together)[:, 2])
    grouped = ss.shrink("y", "se", data=TABLE, prior=by_ward, by="ward", n_jobs=1)
    assert_allclose(grouped.upper, together.upper)
    turned = ss.shrink("y", "se", data=TABLE, prior=by_ward, covariates=["ward", "age"])
    assert_array_equal(turned.upper, together.upper)


def test_an_unseen_category_keeps_its_own_estimate(by_ward):
    new = {"y": [1.0, 1.0], "se": [1, 1], "age": [0, 0], "ward": [1, 7]}
    result = ss.shrink("y", "se", data=new, prior=by_ward)
    assert result.estimate[0] != 1 == result.estimate[1]
    assert "seen no such covariates" in result.row_notes[1]


def test_per_may_differ():
    percent = ss.shrink_proportions(HITS, N, per=100, prior_mean=20).export_prior()
    plain = ss.shrink_proportions(3, 10, prior=percent)
    assert plain.prior_mean == pytest.approx(0.2)
    assert_allclose(
        ss.shrink_proportions(3, 10, prior=percent, per=100).upper, 100 * plain.upper
    )


def test_discoveries_among_few_new_units_allow_for_exact_nulls():
    rng = np.random.default_rng(1)
    prior, wrong, doubt = ss.shrink(*sparse(rng, 2000)[1:]).export_prior(), [], []
    for value in (1.5, 2.5, 3.5):
        doubt.append(1 - ss.shrink(value, 1, prior=prior).discoveries(0).probability[0])
        null, slab = (
            w * np.exp(-(value**2) / (2 * v)) / v**0.5 for w, v in ((9, 1), (1, 10))
        )
        wrong.append(null / (null + slab))
    assert (np.array(doubt) > 0.7 * np.array(wrong)).all()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda p: ss.shrink_rates(3, 10, prior=p),
            "for estimates, but these data are rates",
        ),
        (lambda p: ss.shrink(2, 1, log=True, prior=p), "on the log scale"),
        (lambda p: ss.shrink(2, 1, prior=p), "age, ward, but these data have no cov"),
        (lambda p: ss.shrink("y", "se", data={"y": [1], "se": [1]}, prior=p), "age"),
        (
            lambda p: ss.shrink(
                "y", "se", data=TABLE, covariates=["age", "ward", "se"], prior=p
            ),
            "same ones",
        ),
        (
            lambda p: ss.shrink(
                "y", "se", data=TABLE, categorical=["age", "ward"], prior=p
            ),
            "held numbers",
        ),
        (
            lambda p: ss.shrink("y", "se", data=TABLE, prior=p, prior_mean=0),
            "its own mean",
        ),
        (
            lambda p: ss.shrink("y", "se", data=TABLE, prior=p, estimator="reml"),
            "not fitted again",
        ),
        (lambda p: ss.shrink(Y, SE, interval="robust").export_prior(), "no prior"),
        (lambda p: ss.shrink(Y, SE, by=TABLE["ward"]).export_prior(), "Each group"),
        (lambda p: ss.shrink("y", "se", data=TABLE).predict(TABLE), "export_prior"),
    ],
)
def test_other_data_are_refused(by_ward, call, words):
    with pytest.raises(ss.InputError, match=words):
        call(by_ward)


def resigned(saved, **changes):
    content = saved["content"] | changes
    return json.dumps(saved | {"content": content, "sha256": _digest(content)})


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda saved: json.dumps(saved)[:-40], "cut short"),
        (lambda saved: "[" * 100_000, "not JSON"),
        (lambda saved: json.dumps({"units": []}), "not a saved prior"),
        (lambda saved: json.dumps(saved | {"version": VERSION + 1}), "Upgrade"),
        (
            lambda saved: json.dumps(saved).replace('"units": 59', '"units": 58'),
            "damaged",
        ),
        (
            lambda saved: resigned(saved, prior={"type": "os.system", "command": "x"}),
            "damaged",
        ),
        (lambda saved: resigned(saved, coefficients=[1]), "damaged"),
    ],
)
def test_a_spoilt_file_is_refused(by_ward, spoil, words, tmp_path):
    (file := tmp_path / "prior.json").write_text(spoil(by_ward.to_dict()))
    with pytest.raises(ss.InputError, match=words):
        ss.load_prior(file)


def test_a_reformatted_file_still_opens(by_ward, tmp_path):
    text = json.dumps(by_ward.to_dict(), indent=2, sort_keys=True).replace(".0,", ",")
    (file := tmp_path / "prior.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert_array_equal(
        ss.shrink("y", "se", data=TABLE, prior=file).upper,
        ss.shrink("y", "se", data=TABLE, prior=by_ward).upper,
    )


def test_no_file_is_lost(by_ward, tmp_path, capsys):
    by_ward.save(file := tmp_path / "prior.json")
    before = file.read_bytes()
    with pytest.raises(ss.InputError, match="overwrite"):
        by_ward.save(file)
    (new := tmp_path / "new.csv").write_text("estimate,se,age,ward\n1,1,0,2\n")
    assert main(["shrink", str(new), "--prior", str(file), "-o", str(file)]) == 2
    assert file.read_bytes() == before
    assert main(["shrink", str(new), "--prior", str(file)]) == 0
    assert "learnt from 59" in capsys.readouterr().out.replace("\n", " ")


if __name__ == "__main__":
    record = KEPT / f"answers-{VERSION}.json"
    kept = json.loads(record.read_text()) if record.exists() else {}
    for name in CASES:
        if not (file := KEPT / f"{name.replace(' ', '-')}-{VERSION}.json").exists():
            fitted(name).export_prior().save(file)
            kept[name] = answers(applied(name)).tolist()
    record.write_text(json.dumps(kept))
