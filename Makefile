# Programs are built into BIN. A folder that already holds the peers can be named instead.
BIN ?= bin
override BIN := $(abspath $(BIN))

DIST ?= dist
# The systems, as GOOS_GOARCH, for which `make dist` makes an archive.
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
# The tag, or one that says how far the tree is from it.
VERSION ?= $(shell git describe --tags --match 'v*' --dirty --always | sed -e 's/^v//' -e t -e 's/^/0.0.0-g/')
RELEASE = salar_$(VERSION)

export CGO_ENABLED := 0
export SALAR_TEST_BIN := $(BIN)

# Every module with code. Those under tools/ only pin versions.
MODULES := $(patsubst %/go.mod,%,$(wildcard ./go.mod e2e/go.mod plugins/*/go.mod))
E2E_PEERS := $(BIN)/prometheus $(BIN)/node_exporter $(BIN)/alertmanager
BENCH_PEERS := $(BIN)/prometheus $(BIN)/victoria-metrics
CASSANDRA := $(BIN)/cassandra/.installed
WEB := server/ui/web
WEB_PACKAGES := $(WEB)/node_modules/.package-lock.json

.PHONY: build dist test lint e2e deploy-test test-all bench bench-quick ui ui-lint ui-test ui-screenshots
.PHONY: cassandra-install cassandra cassandra-test cluster-test

build:
	go build -o $(BIN)/salar ./cmd/salar

# Release archives and their checksums.
dist: $(PLATFORMS:%=dist-%)
	cd $(DIST) && shasum -a 256 $(PLATFORMS:%=$(RELEASE)_%.tar.gz) >$(RELEASE)_checksums.txt

dist-%:
	rm -rf $(DIST)/$(RELEASE)_$*
	GOOS=$(word 1,$(subst _, ,$*)) GOARCH=$(word 2,$(subst _, ,$*)) \
		go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o $(DIST)/$(RELEASE)_$*/salar ./cmd/salar
	cp -R LICENSE README.md CHANGELOG.md docs deploy $(DIST)/$(RELEASE)_$*
	cd $(DIST) && tar -czf $(RELEASE)_$*.tar.gz $(RELEASE)_$* && rm -r $(RELEASE)_$*

test:
	go test ./...

lint: $(BIN)/golangci-lint
	for module in $(MODULES); do (cd $$module && $< run --config $(CURDIR)/.golangci.yml ./...) || exit; done

# The tests build salar themselves, which the test cache cannot see: hence -count=1.
e2e: $(E2E_PEERS)
	cd e2e && go test -count=1 -timeout 20m ./...

# Needs helm, docker-compose and systemd-analyze, but no container engine.
deploy-test: $(BIN)/prometheus $(BIN)/alertmanager
	cd e2e && go test -count=1 -tags deploy -parallel 8 ./deploy

# The race detector needs cgo.
test-all: $(E2E_PEERS) cassandra-test ui-test plugins-test plugins-test-frontend plugins-e2e
	CGO_ENABLED=1 go test -race -tags slow -timeout 2h ./...
	cd e2e && go test -count=1 -p 1 -tags slow,deploy -timeout 2h ./...

# The web page's targets need Node.js; ui-test and ui-screenshots also need Chromium.
ui: $(WEB_PACKAGES)
	cd $(WEB) && npm run format && npm run build

ui-lint: $(WEB_PACKAGES)
	cd $(WEB) && npm run lint
	rm -rf $(BIN)/ui && cd $(WEB) && npm run build -- $(BIN)/ui
	diff -rq server/ui/dist $(BIN)/ui || { echo 'The built page does not match its source: run make ui.' >&2; exit 1; }

ui-test: build $(WEB_PACKAGES)
	cd $(WEB) && npm test

ui-screenshots: build $(WEB_PACKAGES)
	cd $(WEB) && npm run screenshots -- $(BIN)/screenshots

# Runs a target of plugins/Makefile, as in `make plugins-dist`.
plugins-%:
	$(MAKE) -C plugins $* BIN=$(BIN)

$(WEB_PACKAGES): $(WEB)/package-lock.json
	cd $(WEB) && npm ci --ignore-scripts --no-audit --no-fund

# BENCH_FLAGS passes options to the metrics benchmark; `go run ./bench --help` lists them.
bench: build $(BENCH_PEERS) $(CASSANDRA)
	go run ./bench --bin $(BIN) $(BENCH_FLAGS)
	go run ./bench/tables --bin $(BIN)

bench-quick: build $(BENCH_PEERS) $(CASSANDRA)
	go run ./bench --bin $(BIN) --quick $(BENCH_FLAGS)
	go run ./bench/tables --bin $(BIN) --quick

# Real Cassandra needs Maven and Java 17. `make cassandra NODES=3` runs a throwaway cluster on loopback.
cassandra-install: $(CASSANDRA)

cassandra: $(CASSANDRA)
	go run ./tools/cassandra --bin $(BIN) --network 127.0.0 --nodes $(or $(NODES),1)

# The tests that skip without Cassandra.
cassandra-test: $(CASSANDRA)
	go run ./tools/cassandra --bin $(BIN) -- sh -c 'go test -count=1 -timeout 20m ./storage/cassandra && \
		go test -count=1 -timeout 20m -run Cassandra ./query/promql ./storage/series/storecopy'

# Salar nodes on three Cassandra nodes, through kills, pauses and restarts.
cluster-test: $(CASSANDRA)
	cd e2e && go test -count=1 -tags slow -timeout 20m -v -run TestClusterOnCassandra .

$(CASSANDRA): tools/cassandra/pom.xml
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DincludeScope=runtime -DoutputDirectory=$(@D)
	touch $@

# VictoriaMetrics's releases use cgo, for a faster zstd. Prometheus needs no service discovery here.
$(BIN)/victoria-metrics: export CGO_ENABLED := 1
$(BIN)/prometheus: TAGS := remove_all_sd

$(BIN)/%: tools/%/go.mod
	cd $(<D) && go build -tags '$(TAGS)' -o $@ tool
