"""The families of distributions: one small file of mathematics for each."""

from collections.abc import Mapping

from shrinkset.laws.families.base import BUILT_IN, Family
from shrinkset.laws.families.cauchy import Cauchy
from shrinkset.laws.families.exponential import Exponential
from shrinkset.laws.families.gamma import Gamma
from shrinkset.laws.families.geometric import Geometric
from shrinkset.laws.families.gev import Gev
from shrinkset.laws.families.gumbel import Gumbel
from shrinkset.laws.families.inverse_gaussian import InverseGaussian
from shrinkset.laws.families.laplace import Laplace
from shrinkset.laws.families.logistic import Logistic
from shrinkset.laws.families.loglogistic import Loglogistic
from shrinkset.laws.families.lognormal import Lognormal
from shrinkset.laws.families.lomax import Lomax
from shrinkset.laws.families.negative_binomial import NegativeBinomial
from shrinkset.laws.families.normal import Normal
from shrinkset.laws.families.poisson import Poisson
from shrinkset.laws.families.rayleigh import Rayleigh
from shrinkset.laws.families.student_t import StudentT
from shrinkset.laws.families.weibull import Weibull

__all__ = ["FAMILIES", "Family"]

FAMILIES: Mapping[str, Family] = {
    family.name: family
    for family in (
        Normal(),
        Laplace(),
        Cauchy(),
        Logistic(),
        StudentT(),
        Gumbel(),
        Gev(),
        Lognormal(),
        Gamma(),
        Weibull(),
        Exponential(),
        Loglogistic(),
        InverseGaussian(),
        Lomax(),
        Rayleigh(),
        Poisson(),
        NegativeBinomial(),
        Geometric(),
    )
}
BUILT_IN.update(FAMILIES)
