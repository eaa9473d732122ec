from tests.support.servers import postgres, redis, s3  # noqa: F401
