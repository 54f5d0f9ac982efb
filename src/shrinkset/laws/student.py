"""Student's t law, with a centre and a scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, stdtr, stdtrit

from shrinkset.arrays import Floats, Index
from shrinkset.laws.law import Law, Numbers


@dataclass(frozen=True, eq=False)
class Student(Law):
    centre: Floats
    scale: Floats
    df: Floats

    def __len__(self) -> int:
        return len(self.centre)

    def take(self, index: Index) -> Student:
        return Student(self.centre[index], self.scale[index], self.df[index])

    def logpdf(self, x: Numbers) -> Floats:
        square = ((x - self.centre) / self.scale) ** 2
        total = betaln(self.df / 2, 0.5) + np.log(self.scale * np.sqrt(self.df))
        return np.asarray(-(self.df + 1) / 2 * np.log1p(square / self.df) - total)

    def cdf(self, x: Numbers) -> Floats:
        return stdtr(self.df, (x - self.centre) / self.scale)

    def sf(self, x: Numbers) -> Floats:
        return stdtr(self.df, (self.centre - x) / self.scale)

    def quantile(self, q: Numbers) -> Floats:
        return np.asarray(self.centre + self.scale * stdtrit(self.df, q))

    def mean(self) -> Floats:
        return self.centre
