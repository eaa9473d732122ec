"""The chance that a node was labelled, given its columns and its class.

    logit P(labelled | x, y) = g(x) + φ·y                       (Zhou et al., NeurIPS 2019)

If ℓ(x) is the log odds of the class among labelled nodes, it is ℓ − φ among unlabelled ones, and

    logit P(labelled | x) = g(x) + softplus(ℓ) − softplus(ℓ − φ).

So φ shows in whether nodes that look positive are labelled more often than g explains. That tells
φ only while g is simple, so g is a few rules such as a review queue has, each of which must earn
its place. The result is a posterior over φ, which is wide where the labels cannot tell.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, log_expit, softmax

from steadygraph.models.evaluation.logistic import Floats, Posterior, fit_logistic

Table = NDArray[np.float32]

_HALF = np.array([0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8])
PHIS = np.r_[-_HALF[::-1], 0, _HALF]
_WIDTHS = np.gradient(PHIS)
_PHI_DEVIATION = 1.5
_WIDTH_OF_NO_BIAS = 1.0
"""Extra prior mass at φ = 0, so that labels drawn at random are not corrected for noise."""
_TEMPER = 0.5
"""The likelihood takes ℓ as given, so it is surer than it should be."""
_BINS = 64
_MOST_RULES = 8
_TRIED_RULES = 3


class Rule(NamedTuple):
    """A term of g: a column is above a cut, or with many cuts, how high it ranks."""

    column: int
    cuts: Table
    within: "tuple[Rule, bool] | None" = None
    """It applies only where another rule holds, or only where that does not."""

    def on(self, table: Table) -> Floats:
        rank = np.searchsorted(self.cuts, _filled(table[:, self.column])) / len(self.cuts)
        if self.within is None:
            return rank
        return np.asarray(rank * (self.within[0].on(table) == self.within[1]))


class Observed(NamedTuple):
    """A sample of nodes, of which the first `len(labels)` are labelled."""

    table: Table
    margins: Floats
    """Log odds of class 1, from a model that did not see the node's label."""
    labels: Floats
    drawn: NDArray[np.bool_]
    """The labelled nodes that a batch drew from the unlabelled ones, without knowing the class."""
    shares: Floats
    """What share the sample has of the labels of class 0, of class 1, and of the unlabelled."""


@dataclass(frozen=True)
class Propensity:
    rules: tuple[Rule, ...]
    outcome: Posterior
    """Of ℓ: the slope of the margin, a constant, and a shift for each rule."""
    fits: list[Posterior]
    """Of g, for each of `PHIS`."""
    costs: Floats
    observed: Observed

    @classmethod
    def fit(cls, observed: Observed) -> Self:
        """Adds the best rule while it gains more than the best of so many would by luck."""
        search, best = _Search(observed.table), cls._with_rules(observed, ())
        luck = np.log(observed.table.shape[1] * _BINS) + 2
        for _ in range(_MOST_RULES):
            offers = [
                each for at in {best.likeliest, len(_HALF)} for each in search.offers(best, at)
            ]
            offers.sort(key=lambda offer: -offer[0])
            rules = {
                (rule.column, rule.cuts.tobytes(), rule.within is None): rule for _, rule in offers
            }
            tried = [
                cls._with_rules(observed, (*best.rules, rule))
                for rule in list(rules.values())[:_TRIED_RULES]
            ]
            better = min(tried, key=lambda each: each.cost + _price(each.rules[-1]), default=None)
            if better is None or best.cost - better.cost - _price(better.rules[-1]) < luck:
                break
            best = better
        return best

    @classmethod
    def _with_rules(cls, observed: Observed, rules: tuple[Rule, ...]) -> Self:
        count, drawn = len(observed.labels), observed.drawn
        terms = _terms(rules, observed.table)
        inputs = np.column_stack([observed.margins, terms])
        # A rule may also say something of the class that the margin misses.
        prior = np.r_[1.0, 0, np.zeros(len(rules))], np.r_[0.5, 10, np.ones(len(rules))]
        thinning = np.log(observed.shares[1] / observed.shares[0])
        own = inputs[:count][~drawn]
        outcome = fit_logistic(own, observed.labels[~drawn], prior, offset=thinning)
        odds, targets = inputs @ outcome.mode, _is_labelled(observed)
        prior = np.zeros(len(rules) + 1), np.r_[30.0, np.full(len(rules), 3)]
        fits: list[Posterior] = []
        for phi in PHIS:
            offset, start = _offset(observed, odds, phi), fits[-1].mode if fits else None
            weights = _weights(observed)
            fits.append(
                fit_logistic(terms, targets, prior, offset=offset, weights=weights, start=start)
            )
        # Verdicts on drawn nodes show the log odds among the unlabelled directly.
        signs = 2 * observed.labels[drawn, None] - 1
        direct = -log_expit(signs * (odds[:count][drawn, None] - PHIS)).sum(axis=0)
        return cls(
            rules, outcome, fits, np.array([fit.cost for fit in fits]) + direct / _TEMPER, observed
        )

    @property
    def likeliest(self) -> int:
        return int(np.argmin(self.costs + _prior_costs()))

    @property
    def cost(self) -> float:
        return float((self.costs + _prior_costs()).min())

    @property
    def posterior(self) -> Floats:
        widths = _WIDTHS + _WIDTH_OF_NO_BIAS * (PHIS == 0)
        return np.asarray(softmax(np.log(widths) - _TEMPER * self.costs - _prior_costs()))

    @property
    def phi(self) -> float:
        return float(self.posterior @ PHIS)

    @property
    def effects(self) -> Floats:
        """The coefficients of g: a constant, then one for each rule."""
        return np.asarray(self.posterior @ np.array([fit.mode for fit in self.fits]))

    def log_odds(self, table: Table, labels: NDArray[np.number]) -> Floats:
        """Of having been labelled, for nodes of these classes."""
        return np.asarray(_terms(self.rules, table) @ self.effects + self.phi * labels)

    def shares(self, draws: int, random: np.random.Generator) -> Floats:
        """Draws of class 1's share of the unlabelled nodes."""
        observed, count = self.observed, len(self.observed.labels)
        inputs = np.column_stack([observed.margins, _terms(self.rules, observed.table)])[count:]
        covariance = np.linalg.inv(self.outcome.precision)
        outcomes = random.multivariate_normal(self.outcome.mode, covariance, draws)
        places = random.choice(len(PHIS), draws, p=self.posterior)
        phis = PHIS[places] + (random.random(draws) - 0.5) * _WIDTHS[places]
        return np.asarray(expit(inputs @ outcomes.T - phis).mean(axis=0))


class _Search:
    """Scores every cut of every column at once, by the gain of one Newton step."""

    def __init__(self, table: Table) -> None:
        self._table = table = _filled(table)
        rows, width = table.shape
        self._cuts = np.sort(table, axis=0)[np.arange(1, _BINS) * rows // _BINS].T
        bins = np.column_stack(list(map(np.searchsorted, self._cuts, table.T)))
        cells = np.ones(bins.size, np.float32), (bins + np.arange(width) * _BINS).ravel()
        shape = rows, width * _BINS
        self._in_bin = sparse.csr_array((*cells, np.arange(rows + 1) * width), shape).T
        self._ranks = (bins / _BINS).astype(np.float32)

    def offers(self, model: Propensity, place: int) -> list[tuple[float, Rule]]:
        """The best rule of each form, with its gain, under one of `PHIS`."""
        observed, table = model.observed, self._table
        terms = _terms(model.rules, table)
        odds = np.column_stack([observed.margins, terms]) @ model.outcome.mode
        chances = expit(terms @ model.fits[place].mode + _offset(observed, odds, PHIS[place]))
        errors = _weights(observed) * (_is_labelled(observed) - chances)
        spreads = _weights(observed) * chances * (1 - chances)

        centred = self._ranks - (spreads @ self._ranks / spreads.sum()).astype(np.float32)
        gains = (errors @ centred) ** 2 / (spreads @ centred**2 + 1) / 2
        offers = [(gains.max(), Rule(int(gains.argmax()), self._cuts[gains.argmax()]))]
        parents = [rule for rule in model.rules if len(rule.cuts) == 1 and rule.within is None]
        for within in [None, *((rule, side) for rule in parents for side in (True, False))]:
            inside = 1.0 if within is None else within[0].on(table) == within[1]
            parts = np.column_stack([errors * inside, spreads * inside]).astype(np.float32)
            gains = _split_gains((self._in_bin @ parts).reshape(-1, _BINS, 2))
            column = int(gains.max(axis=1).argmax())
            # A review queue's threshold lies anywhere, not at the end of a bin.
            values, groups = np.unique(table[:, column], return_inverse=True)
            sums = np.column_stack([np.bincount(groups, part) for part in parts.T])
            exact = _split_gains(sums[None].astype(float))[0]
            offers.append((exact.max(), Rule(column, values[[exact.argmax()]], within)))
        return [(float(gain) - _price(rule), rule) for gain, rule in offers]


def _split_gains(sums: NDArray[np.floating]) -> NDArray[np.floating]:
    """From columns x bins x (error, spread), the gain of a cut after each bin."""
    below = sums.cumsum(axis=1)
    above = below[:, -1:] - below
    return np.asarray(sum(side[..., 0] ** 2 / (side[..., 1] + 1) for side in (below, above)) / 2)


def _price(rule: Rule) -> float:
    """A rule that had more ways to be chosen needs a larger gain."""
    return -3.0 if len(rule.cuts) > 1 else 2.0 * (rule.within is not None)


def _prior_costs() -> Floats:
    return np.asarray(PHIS**2 / (2 * _PHI_DEVIATION**2))


def _terms(rules: tuple[Rule, ...], table: Table) -> Floats:
    return np.column_stack([np.ones(len(table)), *(rule.on(table) for rule in rules)])


def _is_labelled(observed: Observed) -> Floats:
    return np.pad(1.0 - observed.drawn, (0, len(observed.table) - len(observed.labels)))


def _weights(observed: Observed) -> Floats:
    """A batch is drawn by risk, so its nodes say nothing of how the first labels were chosen."""
    return np.append(1.0 - observed.drawn, np.ones(len(observed.table) - len(observed.labels)))


def _offset(observed: Observed, odds: Floats, phi: float) -> Floats:
    """The terms of the sample's log odds of being labelled that are not g."""
    of_0, of_1, of_unlabelled = np.log(observed.shares)
    return np.asarray(np.logaddexp(of_0, odds + of_1) - np.logaddexp(0, odds - phi) - of_unlabelled)


def _filled(cells: Table) -> Table:
    """Being undefined is the lowest value."""
    return np.where(np.isnan(cells), -np.inf, cells)
