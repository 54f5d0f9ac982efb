"""The Fréchet law: log x follows the Gumbel law for maxima."""

from types import MappingProxyType

from shrinkset.laws.families.gumbel import Gumbel
from shrinkset.laws.families.location_scale import ShapeScale


class Frechet(ShapeScale, Gumbel):
    name = "frechet"
    scipy_name = "invweibull"
    within = MappingProxyType({"gev": False})
