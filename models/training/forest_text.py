"""LightGBM's model text, checked and written anew.

LightGBM trusts its files: a wrong index there reads outside an array, loops for ever or aborts the
process. So it is given only text that was written here, from numbers that were checked.
"""

from typing import Any

from steadygraph.errors import InvalidInputError

MOST_LEAVES = 1024
_LARGEST_LEAF = 1e6
MISSING_GOES_LEFT, LEARNED_MISSING = 2, 8
"""The bits that a cut's `decision_type` may have."""
_SPLIT_FIELDS = {
    "split_feature": int,
    "split_gain": float,
    "threshold": float,
    "decision_type": int,
    "left_child": int,
    "right_child": int,
}
_LEAF_FIELDS = {"leaf_value": float, "leaf_count": int}

Tree = dict[str, list[Any]]


def outputs_of(classes: int) -> int:
    """Trees in a round. Two classes need only their log odds."""
    return 1 if classes == 2 else classes


def read_trees(text: str, columns: int, classes: int) -> list[Tree]:
    """With nothing but what predictions and Shapley values need."""
    outputs = outputs_of(classes)
    try:
        body, _ = text.split("\nend of trees", 1)
        header, *blocks = (_fields(block) for block in body.split("\nTree="))
        if (int(header["max_feature_idx"]), int(header["num_class"])) != (columns - 1, outputs):
            raise ValueError("the trees are for another table")
        if not blocks or len(blocks) % outputs:
            raise ValueError("a round lacks trees")
        return [_tree(block, columns) for block in blocks]
    except (LookupError, ValueError, OverflowError) as error:
        raise InvalidInputError(
            "The model's trees are damaged. Download the model again.", code="damaged_model"
        ) from error


def write_trees(trees: list[Tree], columns: int, classes: int) -> str:
    outputs = outputs_of(classes)
    lines = [
        "tree",
        "version=v4",
        f"num_class={outputs}",
        f"num_tree_per_iteration={outputs}",
        "label_index=0",
        f"max_feature_idx={columns - 1}",
        "objective=" + ("binary sigmoid:1" if classes == 2 else f"multiclass num_class:{classes}"),
        "feature_names=" + " ".join(f"c{column}" for column in range(columns)),
        "feature_infos=" + " ".join(["none"] * columns),
        "",
    ]
    for number, tree in enumerate(trees):
        lines += [f"Tree={number}", f"num_leaves={len(tree['leaf_value'])}", "num_cat=0"]
        lines += [f"{name}={' '.join(map(repr, values))}" for name, values in tree.items()]
        lines += ["is_linear=0", "shrinkage=1", "", ""]
    return "\n".join([*lines, "end of trees", ""])


def _fields(block: str) -> dict[str, str]:
    return {name: value for name, _, value in (line.partition("=") for line in block.split("\n"))}


def _tree(fields: dict[str, str], columns: int) -> Tree:
    leaves = int(fields["num_leaves"])
    if not 1 <= leaves <= MOST_LEAVES:
        raise ValueError("too many leaves")
    tree: Tree = {}
    for kinds, length in ((_SPLIT_FIELDS, leaves - 1), (_LEAF_FIELDS, leaves)):
        for name, kind in kinds.items():
            tree[name] = list(map(kind, fields[name].split()))
            if len(tree[name]) != length:
                raise ValueError(f"{name} has the wrong length")
    if not all(abs(value) <= _LARGEST_LEAF for value in tree["leaf_value"]):
        raise ValueError("a leaf is not finite")
    if not (
        all(0 <= column < columns for column in tree["split_feature"])
        and all(not kind & ~(MISSING_GOES_LEFT | LEARNED_MISSING) for kind in tree["decision_type"])
        and all(cut == cut for cut in tree["threshold"])
        and all(0 <= gain < 1e30 for gain in tree["split_gain"])
        and all(0 <= count < 2**30 for count in tree["leaf_count"])
    ):
        raise ValueError("a split is out of range")
    if leaves > 1:
        _check_shape(tree["left_child"], tree["right_child"])
    return tree | _counts(tree)


def _counts(tree: Tree) -> Tree:
    """Shapley values divide by these and need them to add up, and LightGBM's are estimates."""
    leaves = [max(count, 1) for count in tree["leaf_count"]]
    splits = [0] * (len(leaves) - 1)
    for at in reversed(range(len(splits))):
        children = tree["left_child"][at], tree["right_child"][at]
        splits[at] = sum(leaves[~child] if child < 0 else splits[child] for child in children)
    if sum(leaves) >= 2**31:
        raise ValueError("too many rows")
    return {"leaf_count": leaves, "internal_count": splits}


def _check_shape(left: list[int], right: list[int]) -> None:
    """Each leaf (negative) and each split but the root has one parent, which comes before it."""
    expected = [*range(-len(left) - 1, 0), *range(1, len(left))]
    backward = (0 <= child <= at for side in (left, right) for at, child in enumerate(side))
    if sorted(left + right) != expected or any(backward):
        raise ValueError("the splits are no tree")
