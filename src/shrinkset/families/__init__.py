"""The families of distributions: one small file of mathematics for each."""

from collections.abc import Mapping

from shrinkset.families.base import Family
from shrinkset.families.cauchy import Cauchy
from shrinkset.families.exponential import Exponential
from shrinkset.families.gamma import Gamma
from shrinkset.families.geometric import Geometric
from shrinkset.families.gev import Gev
from shrinkset.families.gumbel import Gumbel
from shrinkset.families.inverse_gaussian import InverseGaussian
from shrinkset.families.laplace import Laplace
from shrinkset.families.logistic import Logistic
from shrinkset.families.loglogistic import Loglogistic
from shrinkset.families.lognormal import Lognormal
from shrinkset.families.lomax import Lomax
from shrinkset.families.negative_binomial import NegativeBinomial
from shrinkset.families.normal import Normal
from shrinkset.families.poisson import Poisson
from shrinkset.families.rayleigh import Rayleigh
from shrinkset.families.student_t import StudentT
from shrinkset.families.weibull import Weibull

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
