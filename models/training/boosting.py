"""Boosted trees on a table of columns, by LightGBM."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import lightgbm
import numpy as np
import torch
from numpy.typing import NDArray

from steadygraph.graphs.features.words import of_rare_classes
from steadygraph.models.training.cuts import Cuts
from steadygraph.models.training.forest_text import Tree, outputs_of, read_trees, write_trees

Table = NDArray[np.float32]
Labels = NDArray[np.integer]

FEWEST_TO_STOP_BY = 20
"""With fewer validation rows, their loss is too noisy to choose the number of rounds."""
_COLUMN_SHARE = 0.2
_FEWEST_COLUMNS = 24
_BINNED_ROWS = 20_000
_QUANTILES = 500
_FEW_ROWS = 32


@dataclass(frozen=True)
class Settings:
    rate: float = 0.05
    most_rounds: int = 1000
    patience: int = 40
    random_cuts: bool = False
    """Extremely randomised trees: smoother, and wrong in other places than the greedy ones."""
    shrinkage: float = 1.0
    """The L2 penalty on a leaf's value."""


DEFAULTS = Settings()


@dataclass(frozen=True)
class Forest:
    trees: list[Tree]
    columns: int
    classes: int
    losses: list[float] = field(default_factory=list)
    """Validation cross-entropy after each round of the fit, those past the best included."""

    @classmethod
    def fit(
        cls,
        table: Table,
        labels: Labels,
        classes: int,
        *,
        weights: NDArray[np.floating] | None = None,
        validation: tuple[Table, Labels] | None = None,
        validation_weights: NDArray[np.floating] | None = None,
        settings: Settings = DEFAULTS,
        rounds: int | None = None,
        seed: int = 0,
        stop: Callable[[int, float, float | None], bool] | None = None,
    ) -> Self:
        """Grow trees on the training rows until the validation loss stops falling.

        `rounds` fixes their number instead, as for a refit. `stop` hears of each round and its
        training and validation loss, and ends the fit by returning True.
        """
        options = _options(settings, table, classes, seed)
        scaled = None if weights is None else weights / weights.mean()
        bins = _bins(table, labels, options)
        rows = lightgbm.Dataset(table, labels, reference=bins, weight=scaled, params=options)
        booster = lightgbm.Booster(options, rows)
        if validation is not None and len(validation[1]):
            held_out = rows.create_valid(*validation, validation_weights, params=options)
            booster.add_valid(held_out, "validation")
        choosing = rounds is None and validation is not None
        choosing = choosing and validation is not None and len(validation[1]) >= FEWEST_TO_STOP_BY
        most = rounds or settings.most_rounds
        if not (rounds or choosing):
            most = min(most, round(6 / settings.rate) + 1)
        losses: list[float] = []
        best = 0
        for done in range(1, most + 1):
            finished = booster.update()
            losses += [float(result[2]) for result in booster.eval_valid()]
            if not choosing or not best or losses[-1] < losses[best - 1]:
                best = done
            val_loss = losses[-1] if losses else None
            stopped = stop is not None and stop(done, float(booster.eval_train()[0][2]), val_loss)
            if finished or stopped or done - best >= settings.patience:
                break
        text, columns = booster.model_to_string(num_iteration=best), table.shape[1]
        return cls(read_trees(text, columns, classes), columns, classes, losses)

    @property
    def rounds(self) -> int:
        return len(self.trees) // outputs_of(self.classes)

    @property
    def gains(self) -> NDArray[np.float64]:
        """For each column, how far the cuts in it lowered the loss."""
        gains = [gain for tree in self.trees for gain in tree["split_gain"]]
        return np.bincount(self._cuts.read[self._cuts.column], gains, self.columns).astype(float)

    def logits(self, table: Table, columns: NDArray[np.int64] | None = None) -> Table:
        """Rows x classes. With `columns`, of a table in which those are the forest's."""
        columns = np.arange(self.columns) if columns is None else columns
        return self._by_class(self._cuts.sums(table, outputs_of(self.classes), columns))

    def contributions(self, table: Table) -> Table:
        """Exact Shapley values, rows x classes x (columns + 1), which sum to the logits.

        The last entry is the expected logit.
        """
        threads = torch.get_num_threads() if len(table) > _FEW_ROWS else 1
        values = np.asarray(self._booster.predict(table, num_threads=threads, pred_contrib=True))
        return self._by_class(values.reshape(len(table), -1, self.columns + 1))

    def to_text(self) -> str:
        return write_trees(self.trees, self.columns, self.classes)

    @classmethod
    def from_text(cls, text: str, columns: int, classes: int) -> Self:
        return cls(read_trees(text, columns, classes), columns, classes)

    @cached_property
    def _cuts(self) -> Cuts:
        return Cuts.of(self.trees)

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.to_text())

    def _by_class(self, values: NDArray[np.float64]) -> Table:
        """Two classes have one output, their log odds, which they share evenly."""
        if self.classes == 2:
            values = np.concatenate([-values, values], axis=1) / 2
        return values.astype(np.float32)


def _bins(table: Table, labels: Labels, options: dict[str, Any]) -> lightgbm.Dataset:
    """LightGBM takes longer to find bins than to grow trees, so it is shown only quantiles.

    Bins hold equally many rows, so a rare class would vanish in one. Here it gets half of them.
    """
    count, random = min(_BINNED_ROWS, len(labels)), np.random.default_rng(0)
    rows = random.choice(len(labels), count, replace=False)
    if len(rare := of_rare_classes(labels)):
        rows[: count // 2] = np.resize(random.permutation(rare), count // 2)
    columns = np.ascontiguousarray(table[rows].T)
    columns.sort()
    # With the extremes, a value or a gap that only a few rows have keeps a bin of its own.
    extremes = np.fmax.reduce(table), np.fmin.reduce(table), table.max(axis=0)
    quantiles = np.vstack([columns[:, :: 1 + count // _QUANTILES].T, *extremes])
    return lightgbm.Dataset(quantiles, params=options)


def _options(settings: Settings, table: Table, classes: int, seed: int) -> dict[str, Any]:
    rows, columns = table.shape
    # A wide table has many ways to fit noise, so trees stay small until there are many rows.
    leaves = int(np.clip(np.sqrt(rows) / 11, 6, 63))
    share = max(_COLUMN_SHARE, min(_FEWEST_COLUMNS / columns, 0.8))
    boost = 2 if settings.random_cuts else 1
    objective = {"objective": "multiclass", "num_class": classes}
    return ({"objective": "binary"} if classes == 2 else objective) | {
        "learning_rate": settings.rate,
        "num_leaves": leaves * boost,
        "max_bin": 63,
        "feature_fraction": min(share * boost, 1),
        "extra_trees": settings.random_cuts,
        "min_data_in_leaf": int(np.clip(rows // (5 * classes), 1, 20)),
        "min_data_in_bin": 1,
        "enable_bundle": False,  # Quantiles do not show which columns exclude each other.
        "lambda_l2": settings.shrinkage,
        "feature_pre_filter": False,
        "seed": seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": torch.get_num_threads(),
        "verbosity": -1,
    }
