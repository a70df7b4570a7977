# Runs before each shell example.
set -eo pipefail

# A server is stopped again once it is ready.
salar() {
  if [ -n "$PARSE_ONLY" ]; then
    command salar "$@" --help >/dev/null
  elif [ "$1" = serve ]; then
    command salar "$@" 2>serve.log &
    until grep -q msg=ready serve.log; do
      kill -0 $! || { cat serve.log; return 1; }
      sleep 0.05
    done
    kill $! && wait $! && : >serve.log
  else
    command salar "$@"
  fi
}

curl() { [ -n "$PARSE_ONLY" ] || command curl --fail --silent --show-error "$@"; }

# Builds, tests and benchmarks have their own place in CI: here they need only exist.
make() { (cd "$REPOSITORY" && PATH=$FULL_PATH command make --dry-run "$@" >/dev/null); }

go() {
  case "$1 $2" in
  'run ./cmd/salar') salar "${@:3}" ;;
  'tool pprof') test -s "${!#}" ;;
  *) for word; do [[ $word != ./* ]] || test -d "$REPOSITORY/${word%...}"; done ;;
  esac
}

unzip() { :; }
bin/otelcol-salar() { :; }
