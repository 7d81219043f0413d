# Three nodes behind a load balancer, on one PostgreSQL and one ClickHouse. docs/cluster.md has the first steps.
name: runfacts

services:
  balancer:
    image: haproxy:3.2
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    depends_on: [node]
    restart: unless-stopped

  node:
    build: { context: .., dockerfile: deploy/Dockerfile }
    deploy: { replicas: 3 }
    environment:
      RUNFACTS_POSTGRES_URL: postgres://runfacts:${POSTGRES_PASSWORD:?}@postgres/runfacts?sslmode=disable
      RUNFACTS_CLICKHOUSE_URL: http://runfacts:${CLICKHOUSE_PASSWORD:?}@clickhouse:8123/runfacts
      RUNFACTS_PSEUDONYM_KEY: ${RUNFACTS_PSEUDONYM_KEY:?}
      RUNFACTS_SIGNING_KEY: ${RUNFACTS_SIGNING_KEY:?}
    depends_on:
      postgres: { condition: service_healthy }
      clickhouse: { condition: service_healthy }
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 1m
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: runfacts
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: { test: [CMD, pg_isready, --host=127.0.0.1], interval: 2s, retries: 30 }
    restart: unless-stopped

  clickhouse:
    image: clickhouse/clickhouse-server:26.12
    environment:
      CLICKHOUSE_USER: runfacts
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?}
    volumes: ["clickhouse:/var/lib/clickhouse"]
    ulimits: { nofile: 262144 }
    healthcheck: { test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"], interval: 2s, retries: 30 }
    restart: unless-stopped

volumes:
  postgres:
  clickhouse:
