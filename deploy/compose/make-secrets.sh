#!/bin/sh
# Usage: make-secrets.sh CONFIG DIR
# Makes the secrets that DIR lacks, and writes CONFIG with their hashes to DIR/salar/salar.yaml.
# Each folder in DIR is a volume that only the service of that name mounts.
set -eu
config=$1
cd "$2"

# token SERVICE NAME TENANT RIGHTS
token() {
  if [ ! -s "$1/$2.token" ] || [ ! -s "salar/$2.entry" ]; then
    salar token --name "$2" --tenant "$3" --rights "$4" >"$1/$2.token" 2>"salar/$2.entry"
  fi
}

token salar admin '*' write,read,admin
token prometheus remote-write default write
token prometheus scrape '*' read
token grafana grafana default read

for file in grafana/admin.password grafana/secret.key; do
  [ -s "$file" ] || head -c 18 /dev/urandom | base64 >"$file"
done

# An entry's indented lines continue the list with which the configuration ends.
{
  cat "$config"
  echo
  grep -h '^ ' salar/*.entry
} >salar/salar.yaml
