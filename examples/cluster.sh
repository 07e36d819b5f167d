#!/usr/bin/env bash
# Cluster a CSV file with view k-means, then get the table back with a `cluster` column.
set -euo pipefail
url="${NEARKIN_URL:-http://localhost:8000}/v1/cluster?target=class&algorithm=kmeans&metric=view&k=3"
iris="$(dirname "$0")/iris.csv"

curl -sS --fail-with-body -F data=@"$iris" "$url" | jq '{scores, sizes: [.clusters[].size]}'
curl -sS --fail-with-body -F data=@"$iris" "$url&format=csv" | sed -n 1,4p
