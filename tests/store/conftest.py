from tests.support.servers import postgres, s3  # noqa: F401
from tests.support.stores import database_url, graph, open_store, store  # noqa: F401
