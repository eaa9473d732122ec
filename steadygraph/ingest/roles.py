"""The names that people and tools give to columns with a role."""

import re
from collections.abc import Iterable

from steadygraph.config.money import words_of
from steadygraph.config.upload import UploadOptions

ID = ("id", "nodeid", "node", "vertexid", "vertex", "nid", "key", "uid", "identifier", "uuid")
ENDS = (
    ("source", "target"),
    ("src", "dst"),
    ("from", "to"),
    ("sourceid", "targetid"),
    ("srcid", "dstid"),
    ("fromid", "toid"),
    ("source", "destination"),
    ("source", "dest"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("sourcenode", "targetnode"),
    ("fromnode", "tonode"),
    ("fromnodeid", "tonodeid"),
    ("startid", "endid"),
    ("startnode", "endnode"),
    ("node1", "node2"),
    ("nodea", "nodeb"),
    ("id1", "id2"),
    ("txid1", "txid2"),
    ("vertex1", "vertex2"),
    ("origin", "destination"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("payer", "payee"),
    ("head", "tail"),
    ("u", "v"),
)
HOLDERS = ("account", "accountid", "user", "userid", "customer", "customerid", "address", "iban")
WEIGHT = ("weight", "weights", "edgeweight")
ROW_NAMES = ("id", "edgeid", "key")
"""What tools call the column that tells edges apart."""
NODE_TYPE = ("type", "nodetype", "vertextype", "entitytype")
EDGE_TYPE = (
    *("type", "edgetype", "relation", "relationship", "reltype", "relationtype"),
    *("relationshiptype", "transactiontype", "txtype", "txntype", "paymenttype"),
)
TIME = ("time", "timestamp", "datetime", "date", "ts", "step", "timestep", "createdat", "created")
LABEL = ("label", "class", "labels", "classlabel", "nodelabel", "nodeclass", "classname")
MAYBE_LABEL = ("target", "y")
"""These name a label only where the values are few; `y` is often a coordinate."""
SPLIT = ("split", "datasplit", "splits")
MAYBE_SPLIT = ("set", "subset", "partition", "dataset", "mask", "fold", "stage", "phase")
MASKS = (
    ("trainmask", "istrain"),
    ("valmask", "validmask", "validationmask", "isval"),
    ("testmask", "istest"),
)
TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "average", "mean"}
KNOWN = frozenset(
    (*ID, *WEIGHT, *LABEL, *MAYBE_LABEL, *SPLIT, *MAYBE_SPLIT, *sum(ENDS + MASKS, ()), "index")
)

_INDEX = re.compile(r"|Unnamed: ?\d+(\.\d+)?|__index_level_\d+__|index|level_0|#")
_ID_LIKE = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|no|nr|number|idx|phone|ssn))$|[a-z](Id|ID)$")
_TIME_LIKE = re.compile(r"timestamp|^(unix|epoch|edge|event|tx|txn|trans|transaction)time$")
_OUTCOME = re.compile(
    "fraud|outcome|verdict|anomal|outlier|illicit|launder|churn|spam|label|class|target", re.I
)
_KIN = re.compile(
    "friend|follow|neighbo|contact|peer|partner|counterpart|parent|child|manager|boss|refer|invit|"
    "spouse|relat|linked|other|reply|sender|receiver|recipient|beneficiar|paye[er]|calle[er]",
    re.I,
)

_THINGS = (
    "card|cc|pan|bin|account|acct?|iban|wallet|customer|cust|client|user|member|holder|merch(ant)?|"
    "shop|store|seller|buyer|vendor|supplier|terminal|atm|device|fingerprint|cookie|session|ip|"
    "e?mail|(email)?domain|phone|msisdn|imei|ssn|addr(ess)?|zip(code)?|post(al)?code|bank|branch|"
    "office|agent|broker|provider|doctor|patient|policy|employee|driver|app|os|channel|publisher|"
    "campaign|site|product|sku|mcc|sender|receiver|recipient|paye[er]|beneficiary|counterparty|"
    "location|(im|ex)porter|declarant|courier|carrier|issuer|acquirer|company|business|host|ad|"
    "author|reviewer|subscriber|affiliate|referrer|calle[er]|hospital|pharmacy|physician|vehicle|"
    "[mt]id|kunden?|konto|karten?|händler|filiale|cliente?|cuenta|tarjeta|comercio|usuario|cart[aã]o|"
    "loja|compte|carte|commerçant"
)
_THING = re.compile(f"({_THINGS})(id|no|nr|num|number|nummer|name|address)?")
_IDS = {"id", "uuid", "guid", "key", "hash", "token", "code", "ref", "reference"}
NUMBERS = {"number", "num", "no", "nr", "numero", "número", "numéro"}
SIDES = {"from", "to", "orig", "ori", "dest", "src", "dst", "source", "target"}


def key(name: str) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def thing(name: str) -> str:
    """What `user_id`, `users` and `user_nodes` have in common."""
    noun = re.sub(r"^nodes?|(nodes?|ids?|key)$", "", key(name)) or key(name)
    return re.sub(r"(ies|y|es|e|s)$", "", re.sub("ss$", "sses", noun)) or noun


def is_index(name: str) -> bool:
    """Whether this is what pandas or R calls the row numbers that it writes."""
    return bool(_INDEX.fullmatch(name))


def is_id_like(name: str) -> bool:
    return bool(_ID_LIKE.search(name))


def may_name_nodes(name: str) -> bool:
    return key(name) in (*ID, *HOLDERS) or is_id_like(name)


def names_a_thing(name: str) -> bool:
    """As `card`, `cc_num` and `zipMerchant` do, and `card_age` does not."""
    if (bare := name.partition(" (")[0]) != name and names_a_thing(bare):  # Card Number (hashed)
        return True
    words = [word for word in words_of(name) if word not in {"name"} | SIDES | _IDS | NUMBERS]
    counts = words_of(name)[:1] in (["num"], ["number"], ["n"], ["is"], ["has"], ["same"])
    return bool(words and _THING.fullmatch(words[-1])) and not counts and "per" not in words


def names_an_id(name: str) -> bool:
    last = re.sub(r"\d$", "x", name)  # id_01 is only the first of some anonymous columns.
    if re.search(r"(?i)^id[_ ]\D|nummer$|号$", name):
        return True
    return is_id_like(name) or not _IDS.union(NUMBERS).isdisjoint(words_of(last)[-1:])


def is_kin(name: str) -> bool:
    """Whether this names a part that one node plays for another of its kind, as friend_id does."""
    return bool(_KIN.search(name))


def is_time_like(name: str) -> bool:
    return bool(_TIME_LIKE.search(key(name)))


def is_outcome(name: str) -> bool:
    return bool(_OUTCOME.search(name))


def split_names(values: Iterable[str]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",")]


def without_side(name: str) -> str:
    """`edges:amount` means that column of the edges, and not the nodes' of the same name."""
    return re.sub("^(nodes|edges):", "", name)


def column_names(values: Iterable[str]) -> list[str]:
    return [without_side(name) for name in split_names(values)]


def named_keys(options: UploadOptions) -> set[str]:
    """The columns that the options give a role."""
    names = [
        options.id_column,
        options.label_column,
        options.split_column,
        options.source_column,
        options.target_column,
        options.weight_column,
        options.amount_column,
        options.currency_column,
        options.label_time_column,
        options.selection_column,
        options.type_column,
        options.edge_type_column,
        options.time_column,
        options.edge_time_column,
        *column_names(options.categorical_columns),
        *split_names(options.entity_columns or ()),
    ]
    return {key(name) for name in names if name}
