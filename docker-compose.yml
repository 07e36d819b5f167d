# docker compose up --build --detach --scale worker=4
# docker compose exec api cat /data/api-key
name: nearkin

x-nearkin: &nearkin
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["data:/data"]
  environment: &environment
    NEARKIN_SCHEDULER: scheduler:8786
    # The scheduler leaves a secret here, and Dask's ports admit only those who can read it.
    NEARKIN_STORAGE_URL: /data/storage

services:
  api:
    <<: *nearkin
    command: [nearkin, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      NEARKIN_DATABASE_URL: postgresql://nearkin@localhost/nearkin?host=/var/run/postgresql
      # When this is empty, the API makes a key and keeps it in /data/api-key.
      NEARKIN_API_KEYS: ${NEARKIN_API_KEYS:-}
    ports: ["${NEARKIN_PUBLISH:-8000}:8000"]
    volumes: ["data:/data", "database-socket:/var/run/postgresql"]
    depends_on:
      postgres: { condition: service_healthy }
      scheduler: { condition: service_healthy }
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 8000);
          c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)
      interval: 15s
      timeout: 10s
      start_period: 60s

  scheduler:
    <<: *nearkin
    command: [nearkin, scheduler, --host, 0.0.0.0, --port, "8786"]
    healthcheck:
      # Port 8786 (hex 2252) is listening.
      test: [CMD, grep, -q, ":2252 00000000:0000 0A", /proc/net/tcp]
      interval: 5s
      start_period: 30s

  worker:
    <<: *nearkin
    command: [nearkin, worker]
    deploy:
      replicas: 2
    depends_on:
      scheduler: { condition: service_healthy }
    healthcheck:
      # A connection to the scheduler's port is established.
      test: [CMD, grep, -q, ":2252 01 ", /proc/net/tcp]
      interval: 15s
      start_period: 60s

  postgres:
    image: postgres:18
    restart: unless-stopped
    # It has no network and needs no password: only the API mounts its socket.
    network_mode: none
    environment:
      POSTGRES_USER: nearkin
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes: ["database:/var/lib/postgresql", "database-socket:/var/run/postgresql"]
    healthcheck:
      # Over loopback, as the socket also answers while the database is still being created.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, nearkin]
      interval: 5s
      start_period: 30s

volumes:
  data:
  database:
  database-socket:
