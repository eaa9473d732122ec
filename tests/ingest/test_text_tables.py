"""CSV and its relatives, as they are saved and typed."""

import pytest

from tests.support.uploads import (
    EDGES,
    NODES,
    PATH,
    assert_is_sample,
    codes,
    edges_of,
    features_of,
    labels_of,
    refusal,
    upload,
)

HEADER, _, BODY = NODES.partition("\n")
SAVED_AS = {
    "cr": NODES.replace("\n", "\r"),
    "doubled cr": NODES.replace("\n", "\r\r\n"),
    "utf-16 without a mark": NODES.encode("utf-16-be"),
    "utf-16-le without a mark": NODES.encode("utf-16-le"),
    "utf-32": NODES.encode("utf-32"),
    "pipes": NODES.replace(",", "|"),
    "aligned": NODES.replace(",", "    ").replace("\n", " \n  "),
    "padded": NODES.replace(",", " , "),
    "quoted and padded": '"' + NODES.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "decimal commas": NODES.replace(",", ";").replace(".", ","),
    "decimal commas below titles with commas": "Konten, März\nStand, heute\n\n"
    + NODES.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + NODES.replace(",", ";"),
    "title": "Accounts, March 2026\n\n" + NODES,
    "title padded by a spreadsheet": "Accounts,,,\n,,,\n" + NODES,
    "export details": "Source,CRM\nID,77\n\n" + NODES,
    "group names above": "Who,Measures,Measures,Outcome\n" + NODES,
    "comments": "# made by a script\n" + NODES + "# the end, at last, a, b, c\n",
    "commented header": f"# {HEADER}\n{BODY}",
    "hash before the header": "#" + NODES,
    "code fence": f"```csv\n{NODES}```\n",
    "blank rows": NODES.replace("n3", "\n,,,\n  \nn3") + "\n\n",
    "trailing separator": NODES.replace("\n", ",\n"),
    "trailing separator in the rows alone": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "two files joined": NODES.replace("n3", f"{HEADER}\nn3"),
    "a row twice": NODES + "n2,1.5,3,a\n",
    "totals": NODES + "Total,8,10,\n",
    "aliases": "Node ID,f1,f2,CLASS\n" + BODY,
    "id under another name": "account,f1,f2,label\n" + BODY,
    "pandas index as the id": ",f1,f2,label\n" + BODY,
    "pandas index beside the id": "".join(
        f"{index},{line}\n" for index, line in zip(["", *"0123"], NODES.split(), strict=True)
    ),
    "R row names": HEADER + "".join(f"\n{n + 1},{row}" for n, row in enumerate(BODY.split())),
    "numbered features": "id,0,1,label\n" + BODY,
    "no header": BODY,
    "neptune": "~id,f1:Double,f2:Int,~label\n" + BODY,
}


@pytest.mark.parametrize("nodes", SAVED_AS.values(), ids=SAVED_AS)
def test_a_node_table_however_it_is_saved(nodes):
    assert_is_sample(upload(nodes))


@pytest.mark.parametrize(
    "edges",
    [
        "# Directed graph\n# Nodes: 4 Edges: 3\n# FromNodeId\tToNodeId\nn1\tn2\nn2\tn3\nn3\tn4\n",
        "% sym unweighted\n% 3 4 4\nn1 n2\nn2  n3\n# a comment\nn3\tn4\n",
        "#a comment without a space\nn1 n2\nn2 n3\nn3 n4\n",
        "n1 n2 {}\nn2 n3 {}\nn3 n4 {'colour': 'red'}\n",
        "n1 n2 1700000000\nn2 n3 1700000001\nn3 n4 1700000002\n",
        "Source,Target,Type,Id,Label,timeset,Weight\n"
        "n1,n2,Directed,0,,,1\nn2,n3,Directed,1,,,1\nn3,n4,Directed,2,,,1.0\n",
        "txn,giver,taker,amount\n1,n1,n2,5\n2,n2,n3,6\n3,n3,n4,7\n",
        "day,from_account,to_account\nmon,n1,n2\ntue,n2,n3\nwed,n3,n4\n",
        "source,target,amount\nn1,n2,5\nn2,n3,6\nn3,n4,7\nTotal,,18\n",
        "source,target,note\nn1,n2,\x1b[32mok\x1b[0m\nn2,n3,\x07\nn3,n4,x\n\x1a",
        "left,right\nn1,n2\nn2,n3\nn3,n4\n",
    ],
)
def test_an_edge_table_however_it_is_saved(edges):
    assert edges_of(upload(NODES, edges).graph) == PATH


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("0 1\n1 2\n", {("0", "1"): 1, ("1", "2"): 1}),
        ("node1,node2\nnode2,node3\n", {("node1", "node2"): 1, ("node2", "node3"): 1}),
        ("u,v\nv,w\nw,u\n", {("u", "v"): 1, ("v", "w"): 1, ("u", "w"): 1}),
        ("#go,#rust\nc,#go\n", {("#go", "#rust"): 1, ("#go", "c"): 1}),
        ("Ann Lee,Bo Yu\nBo Yu,Cy Do\n", {("Ann Lee", "Bo Yu"): 1, ("Bo Yu", "Cy Do"): 1}),
        ("a b 0.5\nb c 2\n", {("a", "b"): 0.5, ("b", "c"): 2}),
        ("a b {'weight': 3, 'k': 1}\nb c {}\n", {("a", "b"): 3, ("b", "c"): 1}),
        ("1.0,2\n2.0,3\n", {("1", "2"): 1, ("2", "3"): 1}),
        ("0.000000000000000000e+00 1.000000000000000000e+00\n", {("0", "1"): 1}),
        ("%%MatrixMarket matrix coordinate pattern general\n%\n9 9 1\n1 2\n", {("1", "2"): 1}),
    ],
)
def test_an_edge_list_alone(text, edges):
    assert edges_of(upload(file=text).graph) == edges


def test_a_header_that_looks_like_an_edge_is_told_by_the_nodes_or_the_option():
    edges = "boss,worker\nann,bo\nbo,cy\n"
    expected = {("ann", "bo"): 1, ("bo", "cy"): 1}
    assert edges_of(upload("id\nann\nbo\ncy\n", edges).graph) == expected
    assert edges_of(upload(file=edges, header=True).graph) == expected
    assert "columns_guessed" in codes(upload(file=edges))


@pytest.mark.parametrize(
    ("encoding", "label"),
    [
        ("cp1252", "Hélène £5"),
        ("cp1252", "Niccolò Forlì"),
        ("cp1252", "Nº 5 €"),
        ("cp1250", "Paweł Wiśniewski"),
        ("iso8859-2", "Łukasz Dąbrowski"),
        ("cp1251", "мошенничество и обман"),
        ("cp1254", "Ayşe Yılmaz İstanbul Çağlar Öztürk Şahin Doğan"),
        ("cp932", "不正な取引です"),
        ("cp949", "김철수"),
    ],
)
def test_a_legacy_encoding_is_guessed_aloud(encoding, label):
    result = upload(NODES.replace(",a\n", f",{label}\n").encode(encoding))
    assert labels_of(result.graph)[0] == label
    assert "set encoding" in result.warnings[0].message


@pytest.mark.parametrize("rows_between", [0, 30_000])
def test_a_stray_byte_leaves_the_rest_in_utf_8(rows_between):
    edges = ("from,to\nMüller,김철수\n" + "some,other\n" * rows_between).encode() + b"Caf\xe9,x\n"
    result = upload(edges=edges)
    assert {"Müller", "김철수", "Café"} < set(result.graph.ids)
    assert "encoding_guessed" in codes(result)


def test_the_encoding_option_settles_a_guess():
    nodes = NODES.replace(",a\n", ",Plzeň\n").encode("cp1250")
    result = upload(nodes, encoding="windows-1250")
    assert (labels_of(result.graph)[0], codes(result)) == ("Plzeň", set())
    assert refusal(nodes, encoding="utf-8").code == "invalid_encoding"


@pytest.mark.parametrize(
    "files",
    [
        {"labels": '"n1\nn2\n'},
        {"labels": 'id,label\nn1,"a\nn2,b\n'},
        {"edges": 'u,v\nn1,"n2\nn2,n3\n'},
    ],
)
def test_an_open_quote_in_the_first_row_does_not_empty_the_table(files):
    assert "is not closed" in refusal(NODES, **files).detail


def test_a_quote_inside_an_unquoted_value_is_text():
    graph = upload(NODES.replace(",a\n", ',5" disk\n')).graph
    assert labels_of(graph) == ['5" disk', '5" disk', "b", "b"]


@pytest.mark.parametrize(
    ("nodes", "code", "words"),
    [
        (NODES.replace("2.5", "2,5"), "malformed_file", ["line 4", "5 fields"]),
        (NODES.replace("n2,", '"n2,'), "malformed_file", ["line 3", "quote"]),
        (NODES.replace("f2", "f1"), "duplicate_column", ["'f1'"]),
        (NODES.replace("2.5", "abc"), "invalid_number", ["line 4", "'abc'", "'f1'"]),
        (NODES.replace("2.5", "-inf"), "invalid_number", ["line 4", "'f1'"]),
        (NODES.replace("2.5", "1e39"), "invalid_number", ["line 4", "'f1'"]),
        (
            "Title\n\n" + NODES.replace(",4,a\n", ',4,"two\nlines"\n\n').replace("2.5", "abc"),
            "invalid_number",
            ["line 8"],
        ),
        (NODES.replace("n3", "1.23457E+15"), "invalid_id", ["line 4", "spreadsheet"]),
        (NODES.replace("f1", "id"), "duplicate_column", ["'id'"]),
        ("a:IGNORE\n1\n", "empty_file", [":IGNORE"]),
        (HEADER, "empty_graph", ["no nodes"]),
        ("", "empty_file", ["empty"]),
        (bytes(range(256)), "unknown_format", ["CSV"]),
        (b"\x80\x04\x95", "unknown_format", ["pickle"]),
        ("*Vertices 3\n1 a\n", "unknown_format", ["Pajek"]),
    ],
)
def test_a_fault_is_named_with_its_line(nodes, code, words):
    error = refusal(nodes, EDGES)
    assert error.code == code
    assert [word for word in words if word not in error.detail] == []


@pytest.mark.parametrize("text", [NODES, "0,1,0,0,1\n" * 5, "0 1 2 3 4 5\n1 2 3 4 5 0\n"])
def test_a_table_that_is_no_edge_list_is_not_taken_for_one(text):
    assert refusal(file=text).code == "no_edge_columns"


@pytest.mark.parametrize(("late", "value"), [("7.25", 7.25), ("n/a", None), ('"1,234.5"', 1234.5)])
def test_a_value_after_the_sampled_rows_is_read_like_any_other(late, value):
    rows = [f"n{row}," + "1," * 58 + f"{late if row == 1199 else row % 7},a" for row in range(1200)]
    header = ",".join(["id", *(f"c{column}" for column in range(59)), "label"])
    assert features_of(upload("\n".join([header, *rows])).graph)["c58"][-2:] == [1, value]
