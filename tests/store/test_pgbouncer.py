from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from steadygraph.settings import Settings
from steadygraph.store.store import Store
from tests.support.servers import PgBouncer
from tests.support.stores import add_graph, give, submit, succeed


def test_jobs_and_verdicts_pass_through_a_pool_in_transaction_mode(postgres, tmp_path):
    def work(name):
        with closing(Store.open(Settings(data_dir=tmp_path, database_url=pool.url))) as store:
            graph = add_graph(store)
            for _ in range(8):  # psycopg would prepare a statement on its sixth use.
                give(store, graph, x="a", y="b")
                submit(store, graph)
                succeed(store, store.queue.claim(name, False))
            return store.verdicts.count(graph.id), store.jobs.list("succeeded").total

    with PgBouncer(postgres) as pool, ThreadPoolExecutor(3) as threads:
        verdicts, succeeded = zip(*threads.map(work, "abc"), strict=True)
    assert (verdicts, max(succeeded)) == ((16, 16, 16), 24)
