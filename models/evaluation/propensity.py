"""The chance that a node was labelled, given its columns and its class.

    logit P(labelled | x, y) = g(x) + φ·y                       (Zhou et al., NeurIPS 2019)

If ℓ(x) is the log odds of the class among labelled nodes, it is ℓ − φ among unlabelled ones, and

    logit P(labelled | x) = g(x) + softplus(ℓ) − softplus(ℓ − φ).

So φ shows in whether nodes that look positive are labelled more often than g explains. That tells
φ only while g is simple, so g is a few rules such as a review queue has, each of which must earn
its place. The result is a posterior over φ, which is wide where the labels cannot tell.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, softmax

from steadygraph.models.evaluation.logistic import (
    Floats,
    Posterior,
    fit_logistic,
    mean_chances,
    softplus,
)

Table = NDArray[np.float32]

_HALF = np.array([0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8])
PHIS = np.r_[-_HALF[::-1], 0, _HALF]
_WIDTHS = np.gradient(PHIS)
_NO_BIAS = len(_HALF)
_PRIOR_COSTS = PHIS**2 / (2 * 1.5**2)
_WIDTH_OF_NO_BIAS = 1.0
"""Extra prior mass at φ = 0, so that labels drawn at random are not corrected for noise."""
_TEMPER = 0.5
"""The likelihood takes ℓ as given, so it is surer than it should be."""
_BINS = 64
_ROWS_FOR_CUTS = 1500
_FEWEST_GRADES = 4
_MOST_RULES = 5
_FEW_RULES = 2
_TRIED_RULES = 3
_FEWEST_THAT_TELL = 5
_BLIND_DEVIATION = 2.0
_RARITY = 3
"""What is looked for is seldom the larger class: a share s has a prior of (1 − s) to this power."""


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


class _Candidate:
    """One set of rules. g is fitted for a φ only when that is asked for."""

    def __init__(self, observed: Observed, rules: tuple[Rule, ...], start: int = _NO_BIAS) -> None:
        count, drawn = len(observed.labels), observed.drawn
        self.observed, self.rules, self.terms = observed, rules, _terms(rules, observed.table)
        inputs = np.column_stack([observed.margins, self.terms])
        # A rule may also say something of the class that the margin misses.
        prior = np.r_[1.0, 0, np.zeros(len(rules))], np.r_[0.5, 10, np.ones(len(rules))]
        of_0, of_1, of_unlabelled = np.log(observed.shares)
        own, labels = inputs[:count][~drawn], observed.labels[~drawn]
        self.outcome = fit_logistic(own, labels, prior, offset=of_1 - of_0)
        self._odds = odds = inputs @ self.outcome.mode
        self._sampled = softplus(odds + of_1 - of_0) + of_0 - of_unlabelled
        # A batch is drawn by risk, so its nodes say nothing of how the first labels were chosen.
        self._targets = np.pad(1.0 - drawn, (0, len(odds) - count))
        self._weights = np.pad(1.0 - drawn, (0, len(odds) - count), constant_values=1)
        # But their verdicts show the log odds among the unlabelled directly.
        signs = 2 * observed.labels[drawn, None] - 1
        self.direct = softplus(-signs * (odds[:count][drawn, None] - PHIS)).sum(axis=0)
        self._fits: dict[int, Posterior] = {}
        self.likeliest = start
        for step in (1, -1):
            while 0 <= (at := self.likeliest + step) < len(PHIS) and self.cost > self._cost(at):
                self.likeliest = at

    @property
    def cost(self) -> float:
        return self._cost(self.likeliest)

    def _cost(self, at: int) -> float:
        return float(self.fit(at).cost + self.direct[at] / _TEMPER + _PRIOR_COSTS[at])

    def fit(self, at: int) -> Posterior:
        if at not in self._fits:
            prior = np.zeros(len(self.rules) + 1), np.r_[30.0, np.full(len(self.rules), 3)]
            near = min(self._fits, key=lambda other: abs(other - at), default=None)
            self._fits[at] = fit_logistic(
                self.terms,
                self._targets,
                prior,
                offset=self._offset(at),
                weights=self._weights,
                start=None if near is None else self._fits[near].mode,
            )
        return self._fits[at]

    def residuals(self, at: int) -> Floats:
        """Nodes x (error, spread): the two derivatives of the likelihood."""
        chances = expit(self.terms @ self.fit(at).mode + self._offset(at))
        parts = np.column_stack([self._targets - chances, chances * (1 - chances)])
        return np.asarray(parts * self._weights[:, None])

    def _offset(self, at: int) -> Floats:
        """The terms of the sample's log odds of being labelled that are not g."""
        return np.asarray(self._sampled - softplus(self._odds - PHIS[at]))


@dataclass(frozen=True)
class Propensity:
    rules: tuple[Rule, ...]
    outcome: Posterior
    """Of ℓ: the slope of the margin, a constant, and a shift for each rule."""
    posterior: Floats
    """Over `PHIS`."""
    effects: Floats
    """The coefficients of g: a constant, then one for each rule."""
    observed: Observed
    sought: bool
    """Whether class 1 is known to be what reviewers look for."""

    @classmethod
    def fit(cls, observed: Observed, *, sought: bool) -> Self:
        """Adds the best rule while it gains more than the best of so many would by luck."""
        search, best = _Search(observed.table), _Candidate(observed, ())
        luck = np.log(observed.table.shape[1] * _BINS) + 2
        for _ in range(_MOST_RULES):
            offers = sorted(
                search.offers(best, {best.likeliest, _NO_BIAS}), key=lambda offer: -offer[0]
            )
            rules = {
                (rule.column, rule.cuts.tobytes(), rule.within is None): rule
                for gain, rule in offers
                if gain > luck / 2
            }
            tried = [
                _Candidate(observed, (*best.rules, rule), best.likeliest)
                for rule in list(rules.values())[:_TRIED_RULES]
            ]
            better = min(tried, key=lambda each: each.cost + _price(each.rules[-1]), default=None)
            if better is None or best.cost - better.cost - _price(better.rules[-1]) < luck:
                break
            best = better
        fits = [best.fit(at) for at in range(len(PHIS))]
        # Reviewers seldom avoid what they look for. Where it takes several rules to explain the
        # choice, it is likelier that good nodes were labelled in bulk.
        doubtful = sought and best.likeliest < _NO_BIAS and len(best.rules) > _FEW_RULES
        if len(best.rules) == _MOST_RULES:  # φ may then only stand in for the rules that g lacks.
            lacking = max(gain for gain, _ in search.offers(best, {best.likeliest}))
            gain = fits[_NO_BIAS].cost - fits[best.likeliest].cost
            doubtful |= bool(lacking > max(3 * luck, gain / 2))
        costs = (0 if doubtful else _TEMPER) * np.array([fit.cost for fit in fits]) + best.direct
        widths = _WIDTHS + _WIDTH_OF_NO_BIAS * (PHIS == 0)
        posterior = softmax(np.log(widths) - costs - _PRIOR_COSTS)
        effects = posterior @ np.array([fit.mode for fit in fits])
        return cls(best.rules, best.outcome, posterior, effects, observed, sought)

    @property
    def phi(self) -> float:
        return float(self.posterior @ PHIS)

    def log_odds(self, table: Table, labels: NDArray[np.number]) -> Floats:
        """Of having been labelled, for nodes of these classes."""
        return np.asarray(_terms(self.rules, table) @ self.effects + self.phi * labels)

    def shares(self, draws: int, random: np.random.Generator) -> Floats:
        """Draws of class 1's share of the unlabelled nodes."""
        observed, count = self.observed, len(self.observed.labels)
        terms = _terms(self.rules, observed.table)
        inputs = np.column_stack([observed.margins, terms])[count:]
        covariance = np.linalg.inv(self.outcome.precision)
        outcomes = random.multivariate_normal(self.outcome.mode, covariance, draws)
        places = random.choice(len(PHIS), draws, p=self.posterior)
        phis = PHIS[places] + (random.random(draws) - 0.5) * _WIDTHS[places]
        # Of nodes that are less apt to be labelled than nearly all that were, ℓ is only a guess.
        apt = terms @ self.effects
        blind = apt[count:] < np.sort(apt[:count])[_FEWEST_THAT_TELL - 1]
        guesses = random.normal(0, _BLIND_DEVIATION, draws)
        shares = mean_chances(np.c_[inputs, blind], np.c_[outcomes, guesses], -phis)
        if not self.sought:
            return shares
        order = shares.argsort()
        mass = np.cumsum((1 - shares[order]) ** _RARITY + 1e-9)
        quantiles = (np.arange(draws) + 0.5) / draws * mass[-1]
        return np.asarray(np.interp(quantiles, mass, shares[order]))


class _Search:
    """Scores every cut of every column at once, by the gain of one Newton step."""

    def __init__(self, table: Table) -> None:
        self._table, (rows, width) = table, table.shape
        some = np.sort(_filled(table[:: 1 + rows // _ROWS_FOR_CUTS].T), axis=1)
        self._cuts = some[:, np.arange(1, _BINS) * some.shape[1] // _BINS]
        self._is_graded = (self._cuts[:, 1:] > self._cuts[:, :-1]).sum(axis=1) >= _FEWEST_GRADES
        bins = np.array(list(map(np.searchsorted, self._cuts, _filled(table).T)), np.uint8).T
        cells = np.add(bins, np.arange(width) * _BINS, dtype=np.int32, order="C").ravel()
        starts = np.arange(rows + 1, dtype=np.int32) * width
        ones = np.ones(bins.size, np.float32)
        self._in_bin = sparse.csr_array((ones, cells, starts), (rows, width * _BINS)).T

    def offers(self, model: _Candidate, places: set[int]) -> Iterator[tuple[float, Rule]]:
        """The best rule of each form, with its gain, under each of these `PHIS`."""
        parents = [rule for rule in model.rules if len(rule.cuts) == 1 and rule.within is None]
        residuals = np.hstack([model.residuals(at) for at in places]).astype(np.float32)
        everywhere = self._in_bin @ residuals
        for sums in np.hsplit(everywhere, len(places)):
            errors, spreads = sums.reshape(-1, _BINS, 2).transpose(2, 0, 1)
            ranks = np.arange(_BINS) / _BINS
            ranks = ranks - (spreads @ ranks / spreads.sum(axis=1))[:, None]
            gains = (errors * ranks).sum(axis=1) ** 2 / ((spreads * ranks**2).sum(axis=1) + 1) / 2
            gains *= self._is_graded
            trend = Rule(int(gains.argmax()), self._cuts[gains.argmax()])
            yield gains.max() - _price(trend), trend
        yield from self._thresholds(residuals, everywhere, None)
        for parent in parents:
            inside = residuals * parent.on(self._table)[:, None].astype(np.float32)
            sums = self._in_bin @ inside
            yield from self._thresholds(inside, sums, (parent, True))
            yield from self._thresholds(residuals - inside, everywhere - sums, (parent, False))

    def _thresholds(
        self, residuals: Table, binned: Table, within: tuple[Rule, bool] | None
    ) -> Iterator[tuple[float, Rule]]:
        for at in range(0, residuals.shape[1], 2):
            gains = _split_gains(binned[:, at : at + 2].reshape(-1, _BINS, 2))
            column = int(gains.max(axis=1).argmax())
            # A review queue's threshold lies anywhere, not at the end of a bin.
            values, groups = np.unique(_filled(self._table[:, column]), return_inverse=True)
            sums = np.column_stack([np.bincount(groups, each) for each in residuals.T[at : at + 2]])
            exact = _split_gains(sums[None].astype(float))[0]
            rule = Rule(column, values[[exact.argmax()]], within)
            yield exact.max() - _price(rule), rule


def _split_gains(sums: NDArray[np.floating]) -> NDArray[np.floating]:
    """From columns x bins x (error, spread), the gain of a cut after each bin."""
    below = sums.cumsum(axis=1)
    above = below[:, -1:] - below
    return np.asarray(sum(side[..., 0] ** 2 / (side[..., 1] + 1) for side in (below, above)) / 2)


def _price(rule: Rule) -> float:
    """A rule that had more ways to be chosen needs a larger gain."""
    return -3.0 if len(rule.cuts) > 1 else 2.0 * (rule.within is not None)


def _terms(rules: tuple[Rule, ...], table: Table) -> Floats:
    return np.column_stack([np.ones(len(table)), *(rule.on(table) for rule in rules)])


def _filled(cells: Table) -> Table:
    """Being undefined is the lowest value."""
    return np.asarray(np.fmax(cells, -np.inf))
