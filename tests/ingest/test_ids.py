"""One id in several spellings, and one number at several banks."""

from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadygraph.config.upload import Limits
from steadygraph.graphs.storage import save_graph
from steadygraph.ingest.columns.ids import in_one_spelling, locate
from steadygraph.workers.verdict_reader import read_verdict_file
from tests.support.uploads import (
    codes,
    edges_of,
    features_of,
    labels_of,
    refusal,
    rows_of,
    upload,
    zipped,
)

ROUTINE = {"duplicate_edges"}
HEX, BECH = "0C5590F72Eef292f9545aFC28Bf63CA91d2016A", "bc1qar0srrr7xfkvy5l643lydnw9re59gtzzwf5md{}"
SPELLINGS = {
    "address": ("0x{}" + HEX.lower(), "0x{}" + HEX),
    "bare address": ("0x{}" + HEX, "{}" + HEX.upper()),
    "uuid": ("{}f2504e0-4f89-11d3-9a0c-0305e82c3301", "{{{}F2504E0-4F89-11D3-9A0C-0305E82C3301}}"),
    "bech32": (BECH, BECH.upper()),
    "iban": ("GB29NWBK6016133192681{}", "gb29 nwbk 6016 1331 9268 1{}"),
    "short iban": ("NO938601111794{}", "NO93 8601 1117 94{}"),
    "pasted iban": ("NO938601111794{}", "NO93\xa08601\xa01117\xa094{}"),
    "accents": ("José{}", "Jose\u0301{}"),
    "dutch iban": ("NL91 ABNA 0417 1643 0{}", "NL91ABNA041716430{}"),
    "french iban": ("FR1420041010050500013M0260{}", "FR14 2004 1010 0505 0001 3M02 60{}"),
    "e-mail": ("ann.{}@example.com", "Ann.{}@Example.COM"),
    "card": ("411111111111111{}", "4111 1111 1111 111{}"),
    "card with dashes": ("3782 822463 1000{}", "3782-822463-1000{}"),
    "phone": ("+4915112345{}", "+49 (151) 123-45{}"),
}
spellings = pytest.mark.parametrize("forms", SPELLINGS.values(), ids=SPELLINGS)


def spelt(forms):
    return [[form.format(digit) for digit in "2345"] for form in forms]


def table(header, *rows):
    return "\n".join([header, *(row if isinstance(row, str) else ",".join(row) for row in rows)])


def positives(result):
    return [
        name for name, own in zip(result.graph.ids, labels_of(result.graph), strict=True) if own
    ]


@spellings
def test_sources_and_targets_in_two_spellings_are_the_same_nodes(forms):
    one, other = spelt(forms)
    result = upload(edges=table("from,to", *zip(one, other[1:] + other[:1], strict=True)))
    assert result.graph.degrees.tolist() == [2, 2, 2, 2]
    assert codes(result) <= ROUTINE


@spellings
def test_labels_appends_and_verdicts_find_the_graph_s_spelling(forms, tmp_path):
    one, other = spelt(forms)
    first = upload(edges=table("from,to", one[:2], one[1:3]), labels=table("account", other[1]))
    assert (first.graph.ids.to_list(), positives(first)) == (one[:3], [one[1]])
    later = upload(edges=table("from,to", other[2:]), onto=first)
    assert set(later.graph.ids) == {*one[:3], other[3]}
    save_graph(first.graph, tmp_path / "graph")
    (file := tmp_path / "sent").write_text(f"id,verdict\n{other[2]},positive\n")
    request = {"path": file, "name": "v.csv", "graph_folder": tmp_path / "graph"}
    answer = read_verdict_file(request | {"options": {}, "current": {}}, Limits())
    assert [item["id"] for item in answer["items"]] == [one[2]]


@spellings
def test_a_node_table_keeps_its_spelling_and_lists_an_id_once(forms):
    one, other = spelt(forms)
    nodes, edges = table("id,age", *zip(other, "6789", strict=True)), table("from,to", one[:2])
    assert edges_of(upload(nodes, edges).graph) == {(other[0], other[1]): 1}
    assert refusal(f"{nodes}\n{one[0]},5", edges).code == "duplicate_id"


@pytest.mark.parametrize(
    "ids",
    [
        ("1BvBMSEYstWetqTFn5Au4m4GFg7xJaNVN2", "1bvBMSEYstWetqTFn5Au4m4GFg7xJaNVN2"),
        ("TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t", "TR7nHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t"),
        ("Ab12CdEfGh34IjKlMn56", "aB12CdEfGh34IjKlMn56"),
        ("0015000000Gv7qJ", "0015000000GV7qJ"),
        ("12-3456789", "123-456789"),
        ("10.1.11.1", "10.11.1.1"),
        ("a.b@example.com", "ab@example.com"),
        ("beef", "BEEF"),
    ],
)
def test_other_ids_differ_by_case_and_punctuation(ids):
    assert upload(edges=table("from,to", ids)).graph.ids.sort().to_list() == sorted(ids)


@given(
    st.lists(
        st.sampled_from(
            [name for forms in SPELLINGS.values() for own in spelt(forms) for name in own[:2]]
        )
    )
)
def test_the_spelling_kept_is_one_that_was_sent_in_any_order_and_every_other_finds_it(names):
    text = pl.Series("id", names, pl.String)
    kept = in_one_spelling(text)
    assert set(kept) <= set(names)
    assert in_one_spelling(text.reverse()).reverse().equals(kept)
    assert kept.unique().sort().gather(locate(text, kept.unique().sort())).equals(kept)


@pytest.mark.parametrize("rounded", ["4E+15", "4,11111E+15", "4.11111e+15"])
def test_one_rounded_id_among_many_is_refused(rounded):
    rows = [f"{4111111111110000 + row};shop" for row in range(3000)]
    assert "line 3002" in refusal(edges=table("from;to", *rows, f"{rounded};shop")).detail


@pytest.mark.parametrize(
    "edges",
    [
        "'from','to','note'\n'007','b','it''s, late'\n'b','c',NULL\n'c','007','x'\n",
        "from, to, note\n'007', 'b', 'it''s, late'\n'b', 'c', 'x'\n",
        'from,to,note\n="007",="b","it\'s, late"\n="b",="c",x\n',
    ],
)
def test_quotes_round_a_column_s_values_are_no_part_of_them(edges):
    result = upload(edges=edges, labels="'007'\n'c'\n")
    assert rows_of(result.graph)[0] == {"source": "007", "target": "b", "note": "it's, late"}
    assert positives(result) == ["007", "c"]


def test_an_apostrophe_in_a_name_stays():
    names = ["'t Hooft", "Jones'", "O'Neil"]
    assert upload(edges=table("from,to", names[:2], names[1:])).graph.ids.to_list() == names


@pytest.mark.parametrize("heading", ["", "iban\n", "Bad account\n"])
@pytest.mark.parametrize("form", ["DE62 9999 0000 0001 2345 0{}", "Firm{} Ltd", "ACC 00{}"])
def test_a_list_is_not_cut_at_the_spaces_of_its_ids(form, heading):
    ids = [form.format(digit) for digit in range(7)]
    edges, listed = (
        table("from,to", *pairwise(ids)),
        heading + "\n".join(ids[1:4]),
    )
    for files in (
        {"edges": edges, "labels": listed},
        {"nodes": edges, "edges": listed},
        {"file": zipped({"a.csv": edges, "b.csv": listed})},
    ):
        assert positives(upload(**files)) == ids[1:4]


@pytest.mark.parametrize("mark", [" ", "\t"])
def test_fields_that_could_be_one_id_together_stay_apart(mark):
    iban, other = "DE62999900000001234500", "DE85999900000001234571"
    result = upload(
        edges=table("from,to", (iban, other)), labels=f"{iban}{mark}fraud\n{other}{mark}good\n"
    )
    assert labels_of(result.graph) == ["fraud", "good"]
    assert upload(edges="101 202 2025\n202 303 2026\n".replace(" ", mark)).graph.node_count == 3


@pytest.mark.parametrize("ending", ["Trading Ltd", "Ltd"])
def test_names_may_have_more_words_than_their_header(ending):
    ids = ["Acme Trading Ltd", f"Bolt {ending}", "Cole Trading Ltd", "Dent"]
    result = upload(edges=table("from,to", *pairwise(ids)), labels=table("Bad account", *ids[:3]))
    assert positives(result) == ids[:3]


@pytest.mark.parametrize("nodes", [None, "id\na\nb\nc\n"])
@pytest.mark.parametrize("blank", ["", " ", "NULL"])
def test_a_row_without_an_end_can_be_dropped(nodes, blank):
    edges = f"from,to,amount\na,b,1\nb,{blank},2\n{blank},c,3\nb,c,4\n"
    result = upload(nodes, edges, unknown_nodes="drop")
    assert [row["amount"] for row in rows_of(result.graph)] == [1, 4]
    assert (result.graph.ids.to_list(), "unknown_nodes" in codes(result)) == (list("abc"), True)


PAID = ["011,71,011,82", "011,82,220,71", "220,71,220,93"]
IBM = "From Bank,Account,To Bank,Account"
ACCOUNTS = [("011/71", "82"), ("82", "220/71"), ("220/71", "93")]


def ends_of(result):
    return [(row["source"], row["target"]) for row in rows_of(result.graph)]


@pytest.mark.parametrize(
    "header",
    [
        IBM,
        IBM + ".1",
        "Bank,Account,Bank,Account",
        "Sender Sort Code,Sender Account Number,Receiver Sort Code,Receiver Account Number",
        "from_routing_number,from_account,to_routing_number,to_account",
        "payer_bic,payer_account,payee_bic,payee_account",
        "from_bank,from,to_bank,to",
    ],
)
def test_one_number_at_two_banks_is_two_accounts(header):
    result = upload(edges=table(header, *PAID))
    assert ends_of(result) == ACCOUNTS
    assert ("columns_guessed" in codes(result)) == header.endswith(",to")
    assert "'220/71'" in result.profile["columns"][0]["note"]


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("from_bank,from_customer,to_bank,to_customer", {}),
        ("from_bank_country,from_account,to_bank_country,to_account", {}),
        (IBM, {"ignore_columns": ["From Bank", "To Bank"]}),
    ],
)
def test_banks_do_not_divide_what_is_no_account_number(header, options):
    assert upload(edges=table(header, *PAID), **options).graph.ids.to_list() == ["71", "82", "93"]


@pytest.mark.parametrize(
    "labels",
    [
        "Bank,Account\n220,71\n11,82\n",
        "Account,Bank\n71,0220\n82,011\n93,011\n",
        "220,71\n011,82\n",
        "account\n220/71\n82\n",
    ],
)
def test_a_list_gives_the_bank_where_the_number_needs_it(labels):
    assert positives(upload(edges=table(IBM, *PAID), labels=labels)) == ["82", "220/71"]


def test_a_number_that_two_banks_have_cannot_stand_alone():
    detail = refusal(edges=table(IBM, *PAID), labels="account\n82\n71\n").detail
    assert all(word in detail for word in ("line 3", "'011/71'", "'220/71'"))


def test_a_listed_number_at_another_bank_is_not_the_graph_s_account():
    assert "'999/82'" in refusal(edges=table(IBM, *PAID), labels="Bank,Account\n999,82\n").detail


def test_banks_are_found_beside_ends_that_the_options_name():
    header = "Zahler BLZ,Zahler Konto,Empfänger BLZ,Empfänger Konto"
    ends = {"source_column": "Zahler Konto", "target_column": "Empfänger Konto"}
    assert ends_of(upload(edges=table(header, *PAID), **ends)) == ACCOUNTS
    turned = upload(edges=table(IBM, *PAID), source_column="Account.1", target_column="Account")
    assert ends_of(turned) == [pair[::-1] for pair in ACCOUNTS]


def test_a_table_of_accounts_has_their_banks_too():
    nodes = table(
        "Bank Name,Bank ID,Account Number,age", "A,11,71,1", "A,11,82,2", "B,220,71,3", "B,220,93,4"
    )
    result = upload(nodes, table(IBM, *PAID))
    assert (ends_of(result), features_of(result.graph)["age"]) == (ACCOUNTS, [1, 2, 3, 4])


def test_an_append_keeps_the_earlier_accounts_and_tells_new_ones_from_them():
    later = upload(
        edges=table(IBM, "220,71,330,82", "11,82,330,64"), onto=upload(edges=table(IBM, *PAID))
    )
    assert ends_of(later) == [*ACCOUNTS, ("220/71", "330/82"), ("82", "64")]
    assert positives(upload(edges=None, labels="Bank,Account\n330,82\n", onto=later)) == ["330/82"]
