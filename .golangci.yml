version: "2"

run:
  build-tags: [slow, collector, deploy]
  relative-path-mode: cfg

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
  exclusions:
    # Errors from Close, Flush and printing need no check.
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
        - name: error-return
        - name: error-naming
        - name: receiver-naming
    depguard:
      # Imports point down this list, never up: each layer allows itself and those below it, by
      # prefix. Tests may reach up, to try a package through its callers.
      rules:
        server:
          list-mode: lax
          files: ["${base-path}/server/**", "!$test"]
          deny: &project
            - pkg: github.com/salar/salar/
              desc: imports point down the list in .golangci.yml
          allow:
            - github.com/salar/salar/server
            - github.com/salar/salar/ingest
            - github.com/salar/salar/query
            - github.com/salar/salar/storage
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        server-cluster:
          list-mode: lax
          files: ["${base-path}/server/cluster/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/server/
            - github.com/salar/salar/ingest
            - github.com/salar/salar/query
            - github.com/salar/salar/storage/series
            - github.com/salar/salar/storage/codec
            - github.com/salar/salar/storage/table$
            - github.com/salar/salar/storage/table/
            - github.com/salar/salar/storage/bigtable/bigtabletest
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        ingest:
          list-mode: lax
          files: ["${base-path}/ingest/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/ingest
            - github.com/salar/salar/query
            - github.com/salar/salar/storage
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        query:
          list-mode: lax
          files: ["${base-path}/query/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/query
            - github.com/salar/salar/storage
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        storage-series:
          list-mode: lax
          files: ["${base-path}/storage/series/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/storage
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        storage-codec:
          list-mode: lax
          files: ["${base-path}/storage/codec/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/storage/codec
            - github.com/salar/salar/storage/table
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        storage-engines:
          list-mode: lax
          files: ["${base-path}/storage/engines/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/storage/bigtable
            - github.com/salar/salar/storage/cassandra
            - github.com/salar/salar/storage/table
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        storage-bigtable:
          list-mode: lax
          files: ["${base-path}/storage/bigtable/**", "!$test", "!**/bigtabletest/**"]
          deny: *project
          allow:
            - github.com/salar/salar/storage/bigtable
            - github.com/salar/salar/storage/table$
            - github.com/salar/salar/storage/table/
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        storage-cassandra:
          list-mode: lax
          files: ["${base-path}/storage/cassandra/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/storage/cassandra
            - github.com/salar/salar/storage/table$
            - github.com/salar/salar/storage/table/
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        storage-tablet:
          list-mode: lax
          files: ["${base-path}/storage/tablet/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/storage/table
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        storage-tableserver:
          list-mode: lax
          files: ["${base-path}/storage/tableserver/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/storage/tableserver
            - github.com/salar/salar/storage/table$
            - github.com/salar/salar/storage/table/
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        storage-table:
          list-mode: lax
          files: ["${base-path}/storage/table/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/storage/table$
            - github.com/salar/salar/storage/table/
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        rowkey:
          list-mode: lax
          files: ["${base-path}/rowkey/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/rowkey
            - github.com/salar/salar/internal
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "!$test"]
          deny: *project
          allow:
            - github.com/salar/salar/internal

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/salar/salar]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
