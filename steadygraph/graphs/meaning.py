"""What the name of a class means: the thing that a fraud team looks for, or its opposite."""

import re
import unicodedata
from collections.abc import Sequence

from steadygraph.graphs.graph import Graph
from steadygraph.graphs.values import FALSE_WORDS, TRUE_WORDS
from steadygraph.graphs.wording import quote

_SOUGHT = re.compile(
    r"(fraud(ulent|ster)?|mule|scam(mer)?|spam(mer)?|phish(ing|er)?|(money)?launder(ing|er)?"
    r"|illicit|illegal|illegitimate|suspicious|suspect(ed)?|bad|chargeback|banned|blocked"
    r"|(black|block)list(ed)?|sanctioned|sar|malicious|abus(e|er|ive)|attack(er)?|fake|bot|sybil"
    r"|anomal(y|ous|ies)|abnormal|outlier|ponzi|theft|stolen|takeover|ato|compromised|criminal"
    r"|risky|flagged|alarm|dishonest|unsafe|unauthori[sz]ed|pos(itive)?"
    r"|cbk|distrust(ed)?|defaulted|fraude|frode|betrug|fraudulent[oa])s?"
)
_OPPOSITE = re.compile(
    r"(legit(imate)?|good|clean|clear(ed)?|normal|genuine|benign|licit|legal|lawful|honest|safe"
    r"|innocent|ok(ay)?|ham|trusted|(white|allow)list(ed)?|approved|authori[sz]ed|authentic|valid"
    r"|inlier|neg(ative)?)s?"
)
_NEGATIONS = {"no", "not", "non", "never", "false", "without"}
_FILLERS = {"is", "a", "an", "of", "known", "evidence", "found", "detected"}
_RUN_TOGETHER = re.compile(
    rf"(?:is|has|was)?(no[nt]?|un)?({_SOUGHT.pattern}|{_OPPOSITE.pattern})(?:flag|label)?"
)
_NEUTRAL = re.compile(
    r"((node|true|is) )?(label|class|target|y|flag|outcome|verdict|(ground )?truth|column)?(e?s)?"
    r"( (label|name|id|\d+))?"
)
_ANSWERS = dict.fromkeys(TRUE_WORDS | {"1", "+1"}, True)
_ANSWERS |= dict.fromkeys(FALSE_WORDS | {"0", "-1"}, False)


def meaning(name: str) -> bool | None:
    """True for what is looked for, False for its opposite, and None if the name does not tell."""
    if (said := answer(name)) is not None:
        return None if name.strip().isalpha() and len(name.strip()) == 1 else said  # F for fraud?
    words = [word for word in words_of(name) if word not in _FILLERS]
    if words == ["confirmed"]:
        return True
    words = [word for word in words if word != "confirmed"]
    if words[1:] and words[-1] in (*_NEGATIONS, "free"):  # "fraud: no", "fraud-free"
        words = ["not", *words[:-1]]
    told, negated = set[bool | None](), False
    for word in words:
        if word in _NEGATIONS:
            negated = not negated
        elif _SOUGHT.fullmatch(word) or _OPPOSITE.fullmatch(word):
            told.add(bool(_SOUGHT.fullmatch(word)) != negated)
            negated = False
        elif negated:  # "fraud not proven" is neither.
            return None
    return told.pop() if len(told) == 1 else None


def answer(name: str) -> bool | None:
    """Whether the name is a plain yes or no, whose meaning depends on its column's name."""
    return _ANSWERS.get(re.sub(r"\.0*$", "", name.strip().casefold()))


def senses(names: Sequence[str], column: str = "") -> list[bool | None]:
    """What the classes of one column mean. A yes is sought unless the column asks the opposite."""
    answers = [answer(name) for name in names]
    if None not in answers and len(set(answers)) == len(answers):
        return [said == (meaning(column) is not False) for said in answers]
    # Beside 2 or "a", a 1 is only a code.
    return [None if re.fullmatch(r"[-+\d. ]+", name) else meaning(name) for name in names]


def sought_class(graph: Graph) -> tuple[str, str] | None:
    """Of a graph's two classes, the one that is looked for and why, if their names tell."""
    column = label_column(graph)
    # An event's label marks what is looked for, whatever the column is called.
    # Under `negative`, a 1 is a bad rating rather than a test's all-clear.
    is_plain = "events" in graph.provenance.get("columns", {}) and (
        meaning(column) is None or "negative" in words_of(column)
    )
    return sought_among(graph.classes, "" if is_plain else column)


def sought_among(classes: Sequence[str], column: str) -> tuple[str, str] | None:
    told = senses(classes, column)
    if len(classes) != 2 or told[0] == told[1]:
        return None
    if True not in told:
        other = told.index(False)
        return classes[1 - other], f"{quote(classes[other])} names what is not looked for."
    name = classes[told.index(True)]
    if None in map(answer, classes) or not column:
        return name, f"{quote(name)} names what is looked for."
    if meaning(column) is None and not _NEUTRAL.fullmatch(" ".join(words_of(column))):
        return None
    return name, f"{quote(name)} under {quote(column)} marks what is looked for."


def label_column(graph: Graph) -> str:
    """The name of the column that the graph's classes are named after; empty if it is unknown."""
    notes = graph.provenance
    return str(notes.get("label_column") or notes.get("options", {}).get("label_column") or "")


def words_of(name: str) -> list[str]:
    """In lower case, with isFraud and nonfraud taken apart."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name)).casefold()
    words = []
    for word in re.findall(r"[^\W\d_]+|\d+", spaced):
        parts = _RUN_TOGETHER.fullmatch(word)
        if parts and parts[1]:
            words.append("not")
        words.append(parts[2] if parts else word)
    return words
