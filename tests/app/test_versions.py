"""Versions of a graph, which share their files."""

import os

import numpy as np
import polars as pl

from tests.support.http import problem
from tests.support.service import Service, small_graph


def payments(count, accounts, day):
    random = np.random.default_rng(day)
    source, target = random.integers(accounts, size=(2, count))
    columns = {"source": source, "target": target, "amount": random.lognormal(size=count).round(2)}
    rows = pl.DataFrame(columns | {"time": day + random.random(count).round(4)})
    return {"edges": ("payments.csv", rows.write_csv())}


def disk_bytes(folder):
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({file.st_ino: file.st_blocks * 512 for file in files}.values())


def test_thirty_small_appends_take_little_disk_and_outlast_what_they_were_appended_to(tmp_path):
    with Service(tmp_path, workers=0) as service:
        line = [service.http.post("/v1/graphs", files=payments(100_000, 10_000, 0)).json()["id"]]
        uploaded = disk_bytes(service.data_dir)
        for day in range(1, 31):
            files = payments(1000, 10_000 + 100 * day, day)
            line.append(
                service.http.post(f"/v1/graphs/{line[-1]}/append", files=files).json()["id"]
            )
        assert disk_bytes(service.data_dir) <= 3 * uploaded

        last = f"/v1/graphs/{line[-1]}"
        dry = service.http.post(f"{last}/append?dry_run=1", files=payments(5, 9, 31)).json()
        assert (dry["version"], dry["profile"]["edge_rows"]) == (32, 130_005)
        rows = service.get(f"{last}/edges", node="7")
        for earlier in line[1:-1]:
            assert service.http.delete(f"/v1/graphs/{earlier}").status_code == 204
        versions = service.get(f"/v1/graphs/{line[0]}/versions")["items"]
        assert [(own["version"], own["parent_id"]) for own in versions] == [
            (31, line[0]),
            (1, None),
        ]
        service.http.delete(f"/v1/graphs/{line[0]}")
        assert service.get(f"{last}/edges", node="7") == rows

        os.truncate(service.data_dir / "files" / "graphs" / line[0] / "edge_times.npy", 200)
        problem(service.http.get(f"{last}/edges"), 422, "damaged_graph")
        service.http.delete(last)
        assert list((service.data_dir / "files" / "graphs").iterdir()) == []


def test_the_download_of_a_model_holds_its_whole_version(service, client):
    first = service.upload(small_graph(seed=23))
    later = client.append(first["id"], edges=pl.DataFrame({"source": ["n1"], "target": ["n40"]}))
    assert [own.version for own in client.versions(first["id"])] == [2, 1]
    job = service.run(later.id, model="gcn", params={"epochs": 2})
    download = service.http.get(f"/v1/models/{job['model_id']}/download").content
    edges = service.get(f"/v1/graphs/{later.id}/edges", limit=1000)
    for graph in (later.id, first["id"]):
        client.delete_graph(graph, cascade=True)

    imported = service.http.post("/v1/models", content=download).json()
    assert service.get(f"/v1/graphs/{imported['graph_id']}/edges", limit=1000) == edges
