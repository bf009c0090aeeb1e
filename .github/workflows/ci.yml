name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version-file: .python-version}
      - run: .ci/run

  containers:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      REMIT_TEST_STORES: containers
      REMIT_TEST_REQUIRE_COMPONENTS: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version-file: .python-version}
      - run: make install
      - run: .venv/bin/pytest tests/deployment

  compose:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      COMPOSE_PROFILES: collector
    steps:
      - uses: actions/checkout@v5
      - name: Start
        run: |
          deploy/new-env
          echo OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318 >> .env
          echo OTEL_METRIC_EXPORT_INTERVAL=2000 >> .env
          docker compose up --build --wait
      - name: Follow a change to the audit log and the metrics
        run: |
          remit() { docker compose exec -T mcp-gateway remit "$@"; }
          remit init --name CI --admin-email ci@example.com > /dev/null
          token=$(remit admin-token)
          api() { curl --fail-with-body -sS -H "Authorization: Bearer $token" "http://127.0.0.1:8400/api/v1/$1" "${@:2}"; }
          audited() { api 'audit?type=project.created' | jq -e '.items | length == 1'; }
          counted() { curl -fsS http://127.0.0.1:8889/metrics | grep '^remit_calls_total'; }
          api projects --json '{"name": "First"}'
          for _ in $(seq 60); do audited && counted && break; sleep 1; done
          audited
          counted
          remit doctor
      - if: failure()
        run: docker compose logs
