# Put three secrets in .env (docs/operations.md shows how), then:
#   docker compose up -d
#   docker compose --profile gpu up -d
name: steadygraph

# A name without a value takes it from .env or the shell, and else keeps the service's default.
x-settings: &settings
  STEADYGRAPH_DATA_DIR: ${STEADYGRAPH_DATA_DIR:-/data}
  STEADYGRAPH_DATABASE_URL: ${STEADYGRAPH_DATABASE_URL:-postgresql://steadygraph@postgres:5432/steadygraph}
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
  STEADYGRAPH_BROKER_URL: ${STEADYGRAPH_BROKER_URL:-redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}@redis:6379/0}
  STEADYGRAPH_STORAGE_URL: ${STEADYGRAPH_STORAGE_URL:-/files}
  STEADYGRAPH_THREADS: ${STEADYGRAPH_THREADS:-${WORKER_THREADS:-2}}
  STEADYGRAPH_TEXT_MODELS:
  STEADYGRAPH_MAX_UPLOAD_BYTES:
  STEADYGRAPH_MAX_EXPANDED_BYTES:
  STEADYGRAPH_MAX_EXPANSION_RATIO:
  STEADYGRAPH_MAX_NODES:
  STEADYGRAPH_MAX_EDGES:
  STEADYGRAPH_MAX_FEATURES:
  STEADYGRAPH_MAX_CLASSES:
  STEADYGRAPH_MAX_NESTING:
  STEADYGRAPH_S3_ENDPOINT_URL:
  STEADYGRAPH_S3_REGION:
  STEADYGRAPH_S3_ACCESS_KEY:
  STEADYGRAPH_S3_SECRET_KEY:
  STEADYGRAPH_CACHE_BYTES:
  STEADYGRAPH_RETENTION_DAYS:
  STEADYGRAPH_LEASE_SECONDS:
  STEADYGRAPH_STALL_SECONDS:
  STEADYGRAPH_TIME_LIMIT_SECONDS:
  STEADYGRAPH_CHECKPOINT_SECONDS:
  STEADYGRAPH_ORPHAN_SECONDS:
  STEADYGRAPH_MAX_QUEUED_JOBS:
  STEADYGRAPH_REPLICA_HOST:
  STEADYGRAPH_UPLOAD_IDLE_SECONDS:
  STEADYGRAPH_ONLINE_MAX_NODES:
  STEADYGRAPH_ONLINE_MAX_EDGES:
  STEADYGRAPH_ONLINE_QUEUE:
  STEADYGRAPH_PREDICTOR_CACHE_BYTES:
  STEADYGRAPH_STREAM_QUEUE:
  STEADYGRAPH_STREAM_SNAPSHOT_EVENTS:
  STEADYGRAPH_BLOCK_CELLS:
  STEADYGRAPH_LOG_LEVEL:
  STEADYGRAPH_LOG_FORMAT:

x-steadygraph: &steadygraph
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["files:/files"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *steadygraph
  environment: *settings
  # The image's check asks the API. A worker's health is in GET /v1/workers and /metrics.
  healthcheck: {disable: true}

services:
  api:
    <<: *steadygraph
    command: [api, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      # Workers have no use for these, and are not told them.
      STEADYGRAPH_API_KEYS: ${STEADYGRAPH_API_KEYS:?set STEADYGRAPH_API_KEYS in .env}
      STEADYGRAPH_READ_KEYS:
      STEADYGRAPH_ALLOW_OPEN_ACCESS:
      STEADYGRAPH_ALLOWED_HOSTS:
      STEADYGRAPH_CORS_ORIGINS:
      STEADYGRAPH_WEBHOOK_HOSTS:
      STEADYGRAPH_WEBHOOK_SECRET:
    # It speaks plain HTTP, and Docker's published ports go around the host's firewall.
    ports: ["${API_HOST:-127.0.0.1}:${API_PORT:-8000}:8000"]

  worker:
    <<: *worker
    command: [worker, --device, cpu]
    deploy:
      replicas: ${WORKERS:-1}

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args: {ACCELERATOR: "${CUDA_BUILD:-cuda}"}
    command: [worker, --device, "cuda:0"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12

  postgres:
    image: postgres:15-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: steadygraph
      POSTGRES_DB: steadygraph
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the temporary server of the first start does not answer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, steadygraph]
      interval: 5s
      retries: 12

volumes:
  files:
  postgres:
  redis:
