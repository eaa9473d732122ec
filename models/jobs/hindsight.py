"""After a backtest: risks that agree with what was found afterwards.

Cases that have been found are no sample of those that are left: an account that looks bad and is
still at large may well stay so. Only a test through time shows that, so a refit, which learns from
the test's labels anyway, takes its calibration from them too.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import TEST
from steadygraph.models.evaluation.alerts import Alerts, threshold_on
from steadygraph.models.evaluation.calibration import Calibration, Logits
from steadygraph.models.evaluation.risks import doubt_of_a_sample
from steadygraph.models.evaluation.selection import FEWEST_UNLABELLED
from steadygraph.models.jobs.predictor import Predictor
from steadygraph.models.review.expectation import shift_to
from steadygraph.models.tasks.task import Task

_DEVIATIONS = np.array([1.0, 3.0])
"""Of the log of the slope, and of the shift."""


def recalibrate(
    model: Predictor,
    tested: NDArray[np.float64] | None,
    task: Task,
    config: ModelConfig,
    logits: Logits,
) -> tuple[Calibration, Alerts | None]:
    """`tested` are the risks on the day on which the test began, and `logits` the refit's.

    A risk becomes the chance of being found while as many cases are found again as so far.
    """
    calibration, alerts = model.classifier.calibration, model.alerts
    if task.backtest is None or alerts is None or tested is None:
        return calibration, alerts
    examples, periods = task.examples, task.backtest.periods
    queue = ~examples.labelled & (tested > 0)
    waiting = queue & (examples.times <= periods.start_of_test)
    if waiting.sum() < FEWEST_UNLABELLED:
        return calibration, alerts
    cases = examples.of_class(model.classifier.classes[alerts.positive]) & ~np.isnan(periods.times)
    later = cases & (periods.times > periods.start_of_test)
    found, left = (
        logit(tested[nodes].clip(1e-12, 1 - 1e-12))
        for nodes in (later & (task.split == TEST) & (tested > 0), waiting)
    )
    share = later.sum() / cases.sum()

    def cost(point: NDArray[np.float64]) -> float:
        # Against the nodes that are left, the odds of a find in the test are `share` of the risk.
        hits, misses = (share * expit(np.exp(point[0]) * each + point[1]) for each in (found, left))
        fit = np.log(hits + 1e-300).sum() - np.log1p(hits).sum() - np.log1p(misses).sum()
        return float(np.square(point / _DEVIATIONS).sum() / 2 - fit)

    log_slope, shift = minimize(cost, np.zeros(2)).x
    slope, before = float(np.exp(log_slope)), calibration.risks(logits[queue], alerts.positive)
    left = expit(slope * left + shift)
    # The refit has more cases and so higher logits. It keeps the slope and the mean, not the shift.
    calibration = Calibration(calibration.temperature / slope, 0, alerts.positive)
    odds = calibration.log_odds(logits[queue], alerts.positive)
    calibration = replace(calibration, shift=shift_to(odds, left.mean() * len(odds)))
    risks = calibration.risks(logits[queue], alerts.positive)
    # Finds may dry up after one more period like the test, or some cases may never be found.
    low, high = doubt_of_a_sample(share * left)
    doubt = min(low, float(share)), max(high, alerts.doubt[1] * float(before.sum() / risks.sum()))
    threshold = threshold_on(risks, risks, config.target_precision)
    return calibration, replace(alerts, calibration=calibration, threshold=threshold, doubt=doubt)
