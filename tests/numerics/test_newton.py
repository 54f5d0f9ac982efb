import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

from shrinkset.numerics.newton import maximise


def rosenbrock(theta, rows):
    return (
        -np.array([optimize.rosen(t) for t in theta]),
        -np.array([optimize.rosen_der(t) for t in theta]),
        -np.array([optimize.rosen_hess(t) for t in theta]),
    )


@pytest.mark.parametrize("size", [2, 3])
def test_climbs_a_curved_valley_from_indefinite_starts(size):
    start = np.random.default_rng(0).uniform(-2, 2, (30, size))
    found = maximise(rosenbrock, start)
    assert found.converged.all()
    assert_allclose(found.theta, 1, atol=1e-7)


def test_a_problem_does_not_depend_on_its_batch():
    start = np.random.default_rng(1).uniform(-2, 2, (8, 2))
    alone = [maximise(rosenbrock, row[None]).theta[0] for row in start]
    assert_array_equal(maximise(rosenbrock, start).theta, alone)


def test_bounds_agree_with_a_constrained_solver():
    start = np.random.default_rng(2).uniform(0, 0.5, (20, 3))
    upper = np.array([np.inf, 0.5, np.inf])
    found = maximise(rosenbrock, start, upper=upper)
    exact = optimize.minimize(
        optimize.rosen, start[0], bounds=[(None, u) for u in upper], tol=1e-14
    )
    assert found.converged.all()
    assert_array_equal(found.theta[:, 1], 0.5)
    assert_allclose(found.value, -exact.fun, atol=1e-9)


def test_backs_out_of_the_domain_and_reports_failures():
    rate = np.array([0.01, 1.0, 50.0, 0.0, 1.0])

    def objective(theta, rows):
        t = theta[:, 0]
        slope = 1 / t - rate[rows]
        return np.log(t) - rate[rows] * t, slope[:, None], -(t**-2)[:, None, None]

    found = maximise(objective, np.array([[3.0], [3.0], [3.0], [3.0], [-1.0]]))
    assert_array_equal(found.converged, [True, True, True, False, False])
    assert_allclose(found.theta[:3, 0], 1 / rate[:3], rtol=1e-9)
