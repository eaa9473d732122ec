"""The page's parts on adaptive residuals."""

from itertools import product

from benchmarks.datasets import PLANETOID
from benchmarks.report import table
from benchmarks.reproduction import published, studies
from benchmarks.reproduction.cells import ABSENT, number, percent, points, seed_count
from benchmarks.reproduction.journal import Journal, Table
from steadygraph.schemas.experiments import ExperimentRow

RIVALS = ("APPNP", "GCN", "GAT", "GCNII")
_NOISE = "noise 0.1"
_FIXED = [f"λ = {each}" for each in studies.AMP_LAMBDAS]
_LEAST_ABNORMAL_BETA, _NORMAL_BETA_TOLERANCE = 0.98, 0.05


def sections(journal: Journal) -> dict[str, str]:
    rows = {graph: journal.table(studies.robustness(graph)) for graph in PLANETOID}
    attack = f"attack {studies.BUDGETS[-1]}"
    return {
        "robustness_seeds": seed_count(rows.values()),
        "depth_seeds": seed_count([journal.table(studies.depth())]),
        "noise_table": _accuracy_table(rows),
        "robustness_summary": _summary(rows, attack),
        "beta_check": _beta_check(rows),
        "beta_noise_table": _beta_table(rows, _NOISE, published.BETA_UNDER_NOISE),
        "beta_attack_table": _beta_table(rows, attack, published.BETA_UNDER_ATTACK),
        "chosen_amp": "; ".join(
            f"{graph.title()} "
            + ", ".join(str(each["amp_lambda"]) for each in rows[graph]["AirGNN", "clean"].chosen)
            for graph in PLANETOID
        ),
    }


def _accuracy_table(rows: dict[str, Table]) -> str:
    lines = []
    for graph, model in product(PLANETOID, ("AirGNN", *_FIXED, *RIVALS)):
        if (model, "clean") in rows[graph]:
            cells = [percent(rows[graph][model, "clean"].accuracy)]
            for row in (rows[graph][model, _NOISE], rows[graph][model, "raw noise"]):
                cells += [percent(row.abnormal_accuracy), percent(row.normal_accuracy)]
            name = f"AirGNN at {model}" if model in _FIXED else model
            lines.append([f"{name}, {graph.title()}", *cells])
    header = ["", "Clean", "Noisy nodes", "Normal nodes", "Noisy, raw", "Normal, raw"]
    return table(header, lines)


def _summary(rows: dict[str, Table], attack: str) -> str:
    cases = {
        "Noisy nodes, noise after normalisation": _NOISE,
        "Noisy nodes, noise before normalisation": "raw noise",
        "Attacked nodes, 20 flips": "attack 20",
        f"Attacked nodes, {studies.BUDGETS[-1]} flips": attack,
    }
    lines = [
        [case, *(points(each["AirGNN", condition].abnormal_accuracy) for each in rows.values())]
        for case, condition in cases.items()
    ]
    clean = [points(each["AirGNN", "clean"].accuracy) for each in rows.values()]
    header = ["AirGNN over APPNP", *map(str.title, rows)]
    return table(header, [*lines, ["All nodes, clean", *clean]])


def _betas(row: ExperimentRow) -> str:
    return f"{number(row.abnormal_beta, '.3f')} / {number(row.normal_beta, '.3f')}"


def _beta_table(
    rows: dict[str, Table], condition: str, paper: dict[str, tuple[float, float]]
) -> str:
    lines = [["Paper", *(f"{paper[graph][0]:.3f} / {paper[graph][1]:.3f}" for graph in rows)]]
    for model in ("AirGNN", *_FIXED):
        name = "λ by validation" if model == "AirGNN" else model
        lines.append([name, *(_betas(each[model, condition]) for each in rows.values())])
    return table(["Abnormal / normal", *map(str.title, rows)], lines)


def _beta_check(rows: dict[str, Table]) -> str:
    parts = []
    for model in ("AirGNN", *_FIXED):
        met = [graph.title() for graph in rows if _agrees(rows[graph][model, _NOISE], graph)]
        name = "with λ chosen on validation" if model == "AirGNN" else f"at {model}"
        finished = any(each[model, _NOISE].seeds for each in rows.values())
        parts.append(f"{name}, {(', '.join(met) or 'no graph') if finished else ABSENT}")
    return (
        f"Under noise, mean β is at least {_LEAST_ABNORMAL_BETA} on abnormal nodes and within "
        f"{_NORMAL_BETA_TOLERANCE} of the paper on normal ones for: {'; '.join(parts)}"
    )


def _agrees(row: ExperimentRow, graph: str) -> bool:
    if row.abnormal_beta is None or row.normal_beta is None:
        return False
    distance = abs(row.normal_beta.mean - published.BETA_UNDER_NOISE[graph][1])
    return row.abnormal_beta.mean >= _LEAST_ABNORMAL_BETA and distance <= _NORMAL_BETA_TOLERANCE
