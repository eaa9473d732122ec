"""One generated graph, written in every format by the libraries that people use."""

import gzip
import io
import json
import lzma
import tarfile

import networkx as nx
import numpy as np
import pandas as pd

from tests.support.uploads import npz, written, zipped

ID_STYLES = ("{}", "{:05}", "user {}", "ü/{},x", "9007199254740{:03}", "28446744073709551{:03}")


def random_tables(seed):
    """Nodes and edges as frames, in a random order."""
    random = np.random.default_rng(seed)
    count = int(random.integers(12, 30))
    ids = [ID_STYLES[seed % len(ID_STYLES)].format(n) for n in random.permutation(500)[:count]]
    nodes = pd.DataFrame(
        {
            "id": ids,
            "amount": random.normal(0, 2000, count).round(2),
            "visits": random.integers(0, 9, count),
            "active": np.resize([True, False, False], count),
            "country": random.choice(["DE", "NA", "Côte d'Ivoire", 'a "b", c'], count),
            "class": np.resize(["fraud", "ok", "ok", "légal"], count),
            "split": random.choice(["train", "val", "test"], count),
        }
    )
    pairs = [(a, b) for position, a in enumerate(ids) for b in ids[:position]]
    chosen = random.permutation(len(pairs))[: 2 * count]
    edges = pd.DataFrame([random.permutation(pairs[at]).tolist() for at in chosen])
    edges.columns = ["source", "target"]
    return nodes, edges.assign(weight=random.integers(1, 400, len(edges)) / 4)


def _pair(suffix, write):
    return lambda nodes, edges: {
        "nodes": (f"nodes{suffix}", write(nodes)),
        "edges": (f"edges{suffix}", write(edges)),
    }


def _csv(frame, **options):
    return frame.to_csv(index=False, **options)


def _networkx(nodes, edges):
    graph = nx.Graph()
    graph.add_nodes_from((record.pop("id"), record) for record in nodes.to_dict("records"))
    graph.add_weighted_edges_from(edges.to_numpy().tolist())
    return graph


def _with_networkx(suffix, write):
    return lambda *tables: {
        "file": (f"graph{suffix}", written(lambda file: write(_networkx(*tables), file)))
    }


def _workbook(nodes, edges):
    def write(file):
        with pd.ExcelWriter(file, engine="xlsxwriter") as book:
            edges.to_excel(book, sheet_name="Sheet1", index=False)
            nodes.to_excel(book, sheet_name="Sheet2", index=False, startrow=2, startcol=1)

    return {"file": ("graph.xlsx", written(write))}


def _tar(nodes, edges):
    def write(file):
        with tarfile.open(fileobj=file, mode="w") as archive:
            for name, frame in (("g/people.csv", nodes), ("g/payments.csv", edges)):
                member, body = tarfile.TarInfo(name), _csv(frame).encode()
                member.size = len(body)
                archive.addfile(member, io.BytesIO(body))

    return {"file": ("graph.tgz", gzip.compress(written(write), mtime=0))}


def _neo4j(nodes, edges):
    names = {"id": "key:ID(Account)", "amount": "amount:float", "class": ":LABEL"}
    ends = {"source": ":START_ID(Account)", "target": ":END_ID(Account)", "weight": "weight:float"}
    return {"nodes": _csv(nodes.rename(columns=names)), "edges": _csv(edges.rename(columns=ends))}


def _npz(nodes, edges):
    position = {name: at for at, name in enumerate(nodes["id"])}
    return {
        "file": npz(
            ids=nodes["id"].to_numpy(str),
            x=nodes[["amount", "visits", "active"]].to_numpy(float),
            y=nodes["class"].to_numpy(str),
            edge_index=edges[["source", "target"]].map(position.get).to_numpy().T,
            edge_weight=edges["weight"].to_numpy(),
            **{f"{part}_mask": nodes["split"] == part for part in ("train", "val", "test")},
        )
    }


WRITERS = {
    "csv": _pair(".csv", _csv),
    "tsv": _pair(".tsv", lambda frame: _csv(frame, sep="\t")),
    "spaces": _pair(".txt", lambda frame: _csv(frame, sep=" ")),
    "german": _pair(".csv", lambda frame: _csv(frame, sep=";", decimal=",").encode("cp1252")),
    "utf-16": _pair(".txt", lambda frame: _csv(frame, sep="\t").encode("utf-16")),
    "pandas-index": _pair(".csv", lambda frame: frame.to_csv()),
    "gzip": _pair(".csv.gz", lambda frame: gzip.compress(_csv(frame).encode(), mtime=0)),
    "xz": _pair(".csv.xz", lambda frame: lzma.compress(_csv(frame).encode(), preset=0)),
    "parquet": _pair(".parquet", lambda frame: frame.to_parquet()),
    "jsonl": _pair(".jsonl", lambda frame: frame.to_json(orient="records", lines=True)),
    "json-records": _pair(".json", lambda frame: frame.to_json(orient="records")),
    "json-columns": _pair(".json", lambda frame: frame.to_json()),
    "neo4j": _neo4j,
    "xlsx": _workbook,
    "tgz": _tar,
    "zip": lambda nodes, edges: {
        "file": ("graph.zip", zipped({"nodes.csv": _csv(nodes), "edges.csv": _csv(edges)}))
    },
    "json": lambda nodes, edges: {
        "file": {"nodes": nodes.to_dict("records"), "edges": edges.to_numpy().tolist()}
    },
    "node-link": lambda *tables: {"file": json.dumps(nx.node_link_data(_networkx(*tables)))},
    "graphml": _with_networkx(".graphml", nx.write_graphml_xml),
    "gexf": _with_networkx(".gexf", nx.write_gexf),
    "gml": _with_networkx(".gml", nx.write_gml),
    "npz": _npz,
}
