BIN ?= ../bin
DIST ?= ../dist
override BIN := $(abspath $(BIN))
override DIST := $(abspath $(DIST))
# The systems, as GOOS_GOARCH, for which the Grafana plugin's zip has a backend.
PLATFORMS ?= $(shell go env GOOS)_$(shell go env GOARCH)

export CGO_ENABLED := 0
export SALAR_TEST_BIN := $(BIN)

GRAFANA_ID := salar-metrics-datasource
BUILDER := go.opentelemetry.io/collector/cmd/builder@v0.160.0
NODE_MODULES := grafana/node_modules/.package-lock.json

.PHONY: test test-frontend lint e2e collector dist

# Needs only Go. The tests build salar themselves, which the test cache cannot see: hence -count=1.
test:
	go -C grafana test -count=1 ./...
	go -C otelexporter test -count=1 ./...

test-frontend: $(NODE_MODULES)
	cd grafana && npm test

# The root Makefile lints the Go modules.
lint: $(NODE_MODULES)
	cd grafana && npm run lint

e2e: collector
	go -C ../e2e test -count=1 -tags collector -run '^TestCollector' .

# The builder's own compilation has flags that would share nothing with Go's cache.
collector:
	cd otelexporter && go run $(BUILDER) --config builder.yaml --skip-compilation
	go -C otelexporter/_collector build -o $(BIN)/otelcol-salar .

dist: $(NODE_MODULES)
	rm -rf grafana/build $(DIST)/$(GRAFANA_ID).zip
	cd grafana && npm run build
	for platform in $(PLATFORMS); do \
		export GOOS=$${platform%_*} GOARCH=$${platform#*_}; \
		go -C grafana build -ldflags '-s -w' -o build/plugin/gpx_salar_$$platform$$(go env GOEXE) . || exit; \
	done
	cp ../LICENSE grafana/build/plugin/
	cp ../docs/grafana.md grafana/build/plugin/README.md
	mkdir -p $(DIST)
	cd grafana/build && mv plugin $(GRAFANA_ID) && zip -qr $(DIST)/$(GRAFANA_ID).zip $(GRAFANA_ID)

$(NODE_MODULES): grafana/package-lock.json
	cd grafana && npm ci --ignore-scripts --no-audit --no-fund
