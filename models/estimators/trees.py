"""Boosted trees on the featurizer's table, as an estimator."""

import time
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.features.scaling import LINEAR_RANGE, Scaler
from steadygraph.graphs.features.words import sample_rows
from steadygraph.models.estimators.batch import Batch, Floats, Nodes, Reader
from steadygraph.models.estimators.estimator import Fitted, Prediction, Shape, State, Stop, Weights
from steadygraph.models.features.lazy_table import blocks
from steadygraph.models.nn.ops.blocks import in_blocks
from steadygraph.models.tasks.split import hashes
from steadygraph.models.training.boosting import Forest, Settings
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.loss import node_weights
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.models.training.table import FittedRows
from steadygraph.models.training.weighting import (
    decorrelating_weights,
    starting_weights,
    summarise_weights,
)
from steadygraph.schemas.jobs import Epoch
from steadygraph.schemas.results import DebiasSummary

_FOLDS = 4
_SHRINKAGE_IN_TIME = 10.0
"""Events come in bursts, so the few cases in a leaf are often one case."""
_COPIED_ROWS = 2**12
_DECORRELATED_COLUMNS, _DECORRELATED_ROWS = 24, 2**15


@dataclass(frozen=True, eq=False)
class Trees:
    kind: ClassVar[str] = "trees"
    hops: ClassVar[int] = 0
    has_amp: ClassVar[bool] = False

    forests: tuple[Forest, ...]
    """With positives only, one for each fold of ids, which saw none of its unlabelled nodes.

    A forest that was told that a hidden positive is negative would never bring it up.
    """
    surroundings: Floats
    """Typical values of the columns after the local ones, in which own logits are taken."""

    @property
    def readers(self) -> tuple[Reader, ...]:
        return self._logits, self._own_logits

    def estimate(self, batch: Batch) -> Prediction:
        logits = batch.each(self._logits)
        return Prediction(logits, batch.each(self._own_logits) if batch.with_own_logits else logits)

    def learn_weights(self, dataset: Dataset, config: ModelConfig, device: str) -> Weights:
        return _sample_weights(dataset, config, "dvd", False)

    def forest_of(self, ids: pl.Series) -> NDArray[np.intp]:
        return _folds(ids, len(self.forests))

    def logits(self, ids: pl.Series, table: Floats) -> Floats:
        if len(self.forests) == 1:
            return self.forests[0].logits(table)
        logits, folds = (
            np.empty((len(table), self.forests[0].classes), np.float32),
            self.forest_of(ids),
        )
        for fold, forest in enumerate(self.forests):
            logits[folds == fold] = forest.logits(table[folds == fold])
        return logits

    def _logits(self, nodes: Nodes) -> Floats:
        return self.logits(nodes.ids, required(nodes.table)[:])

    def _own_logits(self, nodes: Nodes) -> Floats:
        table = required(nodes.table)[:]

        def in_typical_surroundings(block: slice) -> Floats:
            rows = table[block].copy()
            rows[:, rows.shape[1] - len(self.surroundings) :] = self.surroundings
            return self.logits(nodes.ids[block], rows)

        return in_blocks(in_typical_surroundings, len(table), _COPIED_ROWS)

    def to_state(self) -> State:
        texts = [forest.to_text() for forest in self.forests]
        return {"forests": texts}, {"surroundings": self.surroundings}

    @classmethod
    def from_state(cls, state: State, shape: Shape) -> Self:
        texts, surroundings = state[0]["forests"], state[1]["surroundings"]
        if not 0 < len(texts) <= _FOLDS or surroundings.shape != (shape.columns - shape.local,):
            raise ValueError("its trees do not fit its columns")
        forests = (Forest.from_text(text, shape.columns, shape.classes) for text in texts)
        return cls(tuple(forests), surroundings)


def fit_trees(
    dataset: Dataset,
    config: ModelConfig,
    runtime: Runtime,
    name: str | None = None,
    stop: Stop | None = None,
) -> Fitted:
    started, params, table = time.perf_counter(), config.params, required(dataset.table)
    labels, sample = dataset.labels[dataset.train], FittedRows.of(dataset)
    weights = node_weights(labels, labels, params.class_weights == "balanced")
    if dataset.label_weights is not None:
        weights = weights * dataset.label_weights[dataset.train]
    sample_weights, debias = None, DebiasSummary(method="none", applied=False)
    if config.debias != "none":
        sample_weights, debias = _sample_weights(dataset, config, required(config.debias), True)
        weights = weights * sample_weights

    train, val = dataset.train[sample.train], dataset.val[sample.val]
    rows, labels, weights = table[train], labels[sample.train], weights[sample.train]
    weights = weights * sample.weights
    kept: list[slice | NDArray[np.bool_]] = [slice(None)]
    if dataset.mixture is not None and dataset.mixture[train].sum() >= 10 * _FOLDS:
        folds = _folds(dataset.graph.ids.gather(train), _FOLDS)
        kept = [(folds != fold) | ~dataset.mixture[train] for fold in range(_FOLDS)]
    settings = Settings(
        rate=required(params.learning_rate),
        most_rounds=required(params.epochs),
        patience=params.patience or required(params.epochs),
        random_cuts=bool(params.random_cuts),
        shrinkage=_SHRINKAGE_IN_TIME if dataset.as_of else 1.0,
    )
    rounds = 0

    def after_round(fold: int, number: int, train_loss: float, val_loss: float | None) -> bool:
        nonlocal rounds
        rounds += 1
        epoch = Epoch(epoch=rounds, candidate=name, train_loss=train_loss, val_loss=val_loss)
        # Most fits stop early, after some twenty times the inverse of the rate.
        share = max(number / settings.most_rounds, number / (number + 10 / settings.rate))
        runtime.on_step(Step((fold + min(share, 1)) / len(kept), "training", epoch))
        return stop is not None and stop(number)

    forests = tuple(
        Forest.fit(
            rows[seen],
            labels[seen],
            len(dataset.classes),
            weights=weights[seen],
            validation=(table[val], dataset.labels[val]),
            validation_weights=sample.val_weights,
            settings=settings,
            rounds=None if params.patience else params.epochs,
            seed=config.seed,
            stop=partial(after_round, fold),
        )
        for fold, seen in enumerate(kept)
    )
    trees = Trees(forests, _typical(rows[:, required(dataset.featurizer).local_width :]))
    val_logits = [np.empty((0, len(dataset.classes)), np.float32)]
    for block in blocks(table, len(dataset.val)):
        nodes = dataset.val[block]
        val_logits.append(trees.logits(dataset.graph.ids.gather(nodes), table[nodes]))
    return Fitted(
        estimator=trees,
        config=config,
        val_logits=np.vstack(val_logits),
        sample_weights=sample_weights,
        debias=debias,
        epochs=rounds,
        best_epoch=max(round(np.mean([forest.rounds for forest in forests])), 1),
        seconds=time.perf_counter() - started,
    )


def _folds(ids: pl.Series, count: int) -> NDArray[np.intp]:
    if count == 1:
        return np.zeros(len(ids), np.intp)
    # The low digits, as the high ones drew the split.
    return (hashes(ids) * 2**24).astype(np.intp) % count


def _typical(columns: Floats) -> Floats:
    """Each column's median, or NaN where most values are missing."""
    sample = sample_rows(columns)
    present = np.isfinite(sample).sum(axis=0)
    medians = np.sort(sample, axis=0)[
        present // 2 - (present == len(sample)), np.arange(len(present))
    ]
    return np.where(2 * present >= len(sample), medians, np.nan).astype(np.float32)


def _sample_weights(dataset: Dataset, config: ModelConfig, method: str, applied: bool) -> Weights:
    """Trees have no embeddings: the columns closest to the labels stand in for H, and their
    least-squares fit for W."""
    table, train, some = required(dataset.table), dataset.train, FittedRows.of(dataset).train
    rows = np.nan_to_num(table[train[some]], copy=False)
    classes = np.eye(len(dataset.classes), dtype=np.float32)[dataset.labels[train[some]]]
    classes -= classes.mean(axis=0)
    closeness = np.square(classes.T @ rows).sum(axis=0) / (rows.var(axis=0) + 1e-12)
    closest = np.argsort(-closeness, kind="stable")[:_DECORRELATED_COLUMNS]
    scaler = Scaler.fit(sample_rows(rows[:, closest]))
    del rows
    # Many nodes are decorrelated in parts, each of which is an even sample of them.
    start, parts = starting_weights(dataset, method), -(-len(train) // _DECORRELATED_ROWS)
    raw = torch.empty(len(train))
    for part in reversed(range(parts)):
        nodes = train[part::parts]
        h = np.clip(
            scaler.apply(np.nan_to_num(table[nodes][:, closest])), -LINEAR_RANGE, LINEAR_RANGE
        )
        h -= h.mean(axis=0)
        targets = np.eye(len(dataset.classes), dtype=np.float32)[dataset.labels[nodes]]
        w = np.linalg.solve(h.T @ h + 0.1 * len(h) * np.eye(h.shape[1]), h.T @ targets)
        last = torch.from_numpy(w.astype(np.float32)) if method != "vd" else None
        embeddings, begin = torch.from_numpy(h), None if start is None else start[part::parts]
        raw[part::parts] = decorrelating_weights(embeddings, last, True, config.params, begin)
    return summarise_weights(raw, embeddings, method, applied, parts)
