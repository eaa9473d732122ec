# Put three secrets in .env (docs/operations.md shows how), then:
#   docker compose up -d --scale worker=3
#   docker compose --profile gpu up -d
name: steadygraph

x-stores: &stores
  STEADYGRAPH_DATABASE_URL: postgresql://steadygraph@postgres:5432/steadygraph
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
  STEADYGRAPH_BROKER_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}@redis:6379/0
  STEADYGRAPH_STORAGE_URL: /files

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
  environment:
    <<: *stores
    STEADYGRAPH_THREADS: ${WORKER_THREADS:-2}
  # The image's check asks the API. A worker's health is in GET /v1/workers and /metrics.
  healthcheck: {disable: true}

services:
  api:
    <<: *steadygraph
    command: [api, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *stores
      STEADYGRAPH_API_KEYS: ${STEADYGRAPH_API_KEYS:?set STEADYGRAPH_API_KEYS in .env}
      STEADYGRAPH_READ_KEYS: ${STEADYGRAPH_READ_KEYS:-}
      STEADYGRAPH_CORS_ORIGINS: ${STEADYGRAPH_CORS_ORIGINS:-}
    ports: ["${API_PORT:-8000}:8000"]

  worker:
    <<: *worker
    command: [worker, --device, cpu]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args: {ACCELERATOR: cuda}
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
