#!/usr/bin/env bash
# Upload a table once, compare metrics on it in a background job, and wait for the ranking.
set -euo pipefail
url="${NEARKIN_URL:-http://localhost:8000}"
iris="$(dirname "$0")/iris.csv"

dataset=$(curl -sS --fail-with-body -F data=@"$iris" "$url/v1/datasets" | jq -r .id)
job=$(curl -sS --fail-with-body -X POST -H 'Prefer: respond-async' \
  "$url/v1/compare?dataset=$dataset&target=class&metrics=view,euclidean&algorithms=kmeans" |
  jq -r .id)

while [[ $(curl -sS --fail-with-body "$url/v1/jobs/$job" | jq -r .status) =~ queued|running ]]; do
  sleep 0.5
done
curl -sS --fail-with-body "$url/v1/jobs/$job/result" | jq '{ranking, recommendation}'
curl -sS --fail-with-body -X DELETE "$url/v1/datasets/$dataset"
