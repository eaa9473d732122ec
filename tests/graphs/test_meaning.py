from dataclasses import replace

import pytest

from steadygraph.graphs.meaning import meaning, sought_class
from steadygraph.graphs.synthetic import random_graph

GRAPH = random_graph(20, 40, 2, 2)

SOUGHT = (
    "1|1.0|+1|TRUE|Yes|positive|fraud|Fraudulent|money mule|SCAM|illicit|phishing|is_laundering|"
    "suspicious|bad|spam|chargebacks|banned|true positive|false negative|not legit|untrusted|"
    "isFraud|isfraud|PotentialFraud|confirmed fraud|ｆｒａｕｄ"
)
OPPOSITE = (
    "0|-1|false|No|negative|legit|good|clean|normal|genuine|benign|licit|not_fraud|non-fraud|"
    "no fraud|NonFraud|nonfraud|false positive|true negative|cleared|not a scam|fraud: no|"
    "fraud-free|no evidence of fraud|unsuspicious|is_good"
)
NEITHER = (
    "a|2|F|n|Schwindel|badminton|goodwill|Neural_Networks|not reviewed|fraud not proven|good fraud|"
)


@pytest.mark.parametrize(("names", "sense"), [(SOUGHT, True), (OPPOSITE, False), (NEITHER, None)])
def test_what_names_mean(names, sense):
    assert [name for name in names.split("|") if meaning(name) is not sense] == []


@pytest.mark.parametrize(
    ("classes", "column", "sought"),
    [
        ("0 1", "", "1"),
        ("0 1", "label", "1"),
        ("-1 1", "column_2", "1"),
        ("false true", "Class", "true"),
        ("N Y", "FLAG", "Y"),
        ("0 1", "is_fraud", "1"),
        ("0 1", "is_legit", "0"),
        ("no yes", "approved", "no"),
        ("0 1", "not_fraud", "0"),
        ("fraud legit", "is_legit", "fraud"),
        ("negative positive", "is_legit", "positive"),
        ("mule other", "", "mule"),
        ("Schwindel ok", "", "Schwindel"),
        ("0 1", "seriös", None),
        ("1 2", "label", None),
        ("a b", "is_fraud", None),
        ("F N", "label", None),
        ("mule scam", "", None),
        ("good clean", "", None),
        ("fraud", "", None),
        ("good mule scam", "", None),
    ],
)
def test_the_sought_class(classes, column, sought):
    for names in (classes.split(), classes.split()[::-1]):
        graph = replace(GRAPH, classes=tuple(names), provenance={"label_column": column})
        found = sought_class(graph)
        assert (found and found[0]) == sought
