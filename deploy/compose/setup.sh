#!/bin/sh
# Fills the folders that ClickHouse, the collector and Grafana each mount. Passwords are made on the first run and then kept.
# They pass only through the shell's built-in commands, so that no process list shows one.
set -eu
clickhouse=$1 collector=$2 grafana=$3
# Each server reads as a user of its own.
umask 022

random() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }

kept=$clickhouse/passwords.env
if [ -s "$kept" ]; then . "$kept"; fi
if [ -s "$grafana/passwords.env" ]; then . "$grafana/passwords.env"; fi
: "${COLLECTOR_CLICKHOUSE_PASSWORD:=$(random)}" "${GRAFANA_CLICKHOUSE_PASSWORD:=$(random)}" "${GF_SECURITY_ADMIN_PASSWORD:=$(random)}"

# replace FILE LINE... never leaves half a file.
replace() {
  file=$1
  shift
  printf '%s\n' "$@" >"$file.new"
  mv "$file.new" "$file"
}

replace "$kept" "COLLECTOR_CLICKHOUSE_PASSWORD=$COLLECTOR_CLICKHOUSE_PASSWORD" "GRAFANA_CLICKHOUSE_PASSWORD=$GRAFANA_CLICKHOUSE_PASSWORD"
replace "$grafana/passwords.env" "GF_SECURITY_ADMIN_PASSWORD=$GF_SECURITY_ADMIN_PASSWORD" "GRAFANA_CLICKHOUSE_PASSWORD=$GRAFANA_CLICKHOUSE_PASSWORD"
replace "$collector/config.yaml" "clickhouse: clickhouse://commitaudit:$COLLECTOR_CLICKHOUSE_PASSWORD@$STORE_HOST:$STORE_PORT/commitaudit"

commitaudit dashboards --out "$grafana" --grafana-folder "$GRAFANA_FOLDER" --datasource-host "$STORE_HOST" --datasource-port "$STORE_PORT"
# Grafana logs an error if this folder is missing.
mkdir -p "$grafana/provisioning/plugins"
install -m 644 "$grafana/clickhouse/grafana-user.xml" "$(dirname "$0")/collector-user.xml" "$clickhouse"
