"""The log-logistic law: log x is logistic."""

from shrinkset.laws.families.location_scale import ShapeScale
from shrinkset.laws.families.logistic import Logistic


class Loglogistic(ShapeScale, Logistic):
    name = "loglogistic"
    scipy_name = "fisk"
