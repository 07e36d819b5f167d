#!/usr/bin/env bash
# Save a nearest-neighbour classifier, label a new row with it, and delete it.
set -euo pipefail
url="${NEARKIN_URL:-http://localhost:8000}"
iris="$(dirname "$0")/iris.csv"

model=$(curl -sS --fail-with-body -F data=@"$iris" "$url/v1/classify?target=class&save=true" |
  jq -r .model.id)
curl -sS --fail-with-body "$url/v1/models/$model/predict" -d '{"data": [
  {"sepal_length": 5.0, "sepal_width": 3.4, "petal_length": 1.5, "petal_width": 0.2}
]}' | jq '{predictions, classes, probabilities}'
curl -sS --fail-with-body -X DELETE "$url/v1/models/$model"
