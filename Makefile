# Programs are built into BIN. A folder that already holds the peers can be named instead.
BIN ?= bin
override BIN := $(abspath $(BIN))

export CGO_ENABLED := 0
export SALAR_TEST_BIN := $(BIN)

# Every module with code. Those under tools/ only pin versions.
MODULES := $(patsubst %/go.mod,%,$(wildcard ./go.mod e2e/go.mod plugins/*/go.mod))
E2E_PEERS := $(BIN)/prometheus $(BIN)/node_exporter $(BIN)/alertmanager
BENCH_PEERS := $(BIN)/prometheus $(BIN)/victoria-metrics

.PHONY: build test lint e2e test-all bench bench-quick

build:
	go build -o $(BIN)/salar ./cmd/salar

test:
	go test ./...

lint: $(BIN)/golangci-lint
	for module in $(MODULES); do (cd $$module && $< run --config $(CURDIR)/.golangci.yml ./...) || exit; done

# The tests build salar themselves, which the test cache cannot see: hence -count=1.
e2e: $(E2E_PEERS)
	cd e2e && go test -count=1 -timeout 20m ./...

# The race detector needs cgo.
test-all: $(E2E_PEERS)
	CGO_ENABLED=1 go test -race -tags slow -timeout 2h ./...
	cd e2e && go test -count=1 -tags slow -timeout 2h ./...

# BENCH_FLAGS passes options to the metrics benchmark; `go run ./bench --help` lists them.
bench: build $(BENCH_PEERS)
	go run ./bench --bin $(BIN) $(BENCH_FLAGS)
	go run ./bench/tables --bin $(BIN)

bench-quick: build $(BENCH_PEERS)
	go run ./bench --bin $(BIN) --quick $(BENCH_FLAGS)
	go run ./bench/tables --bin $(BIN) --quick

# VictoriaMetrics's releases use cgo, for a faster zstd. Prometheus needs no service discovery here.
$(BIN)/victoria-metrics: export CGO_ENABLED := 1
$(BIN)/prometheus: TAGS := remove_all_sd

$(BIN)/%: tools/%/go.mod
	cd $(<D) && go build -tags '$(TAGS)' -o $@ tool
