openapi: 3.1.0
info:
  title: Salar
  version: "1"
  summary: A metrics store that takes remote-write and OTLP, and answers PromQL and NRQL.
  description: >-
    Each operation's tag is the right that it needs. A request acts for the tenant of its token or,
    without one, for the tenant in the X-Scope-OrgID header or else `default`. Every 503 but a
    query's timeout carries Retry-After. A POST with a form also takes its parameters in the URL.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:9470
security:
  - bearer: []
  - basic: []
  - apiKey: []
  - {}
tags:
  - {name: write}
  - {name: read}
  - {name: admin}
  - {name: public}
paths:
  /api/v1/write:
    post:
      tags: [write]
      summary: Prometheus remote-write 1.0 or 2.0
      parameters:
        - {name: Content-Encoding, in: header, schema: {enum: [snappy, zstd]}}
      requestBody:
        required: true
        content:
          application/x-protobuf: {}
          application/x-protobuf;proto=io.prometheus.write.v2.Request: {}
      responses:
        '204': {description: "All is on disk. In 2.0, the X-Prometheus-Remote-Write-*-Written headers count it."}
        '400': {description: "The body is malformed, or some series were refused and the others stored."}
        '413': {$ref: '#/components/responses/TooLarge'}
        '415': {$ref: '#/components/responses/Unsupported'}
        '503': {$ref: '#/components/responses/Overloaded'}
        default: {$ref: '#/components/responses/Error'}
  /v1/metrics:
    post:
      tags: [write]
      summary: OTLP metrics
      parameters:
        - {name: Content-Encoding, in: header, schema: {enum: [gzip, zstd]}}
      requestBody:
        required: true
        description: An ExportMetricsServiceRequest.
        content: {application/x-protobuf: {}, application/json: {}}
      responses:
        '200':
          description: An ExportMetricsServiceResponse, whose partial success counts any refused points.
          content: {application/x-protobuf: {}, application/json: {}}
        '400': {description: The body is malformed.}
        '413': {$ref: '#/components/responses/TooLarge'}
        '415': {$ref: '#/components/responses/Unsupported'}
        '503': {$ref: '#/components/responses/Overloaded'}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/otlp/v1/metrics:
    post:
      tags: [write]
      summary: OTLP metrics
      parameters:
        - {name: Content-Encoding, in: header, schema: {enum: [gzip, zstd]}}
      requestBody:
        required: true
        description: An ExportMetricsServiceRequest.
        content: {application/x-protobuf: {}, application/json: {}}
      responses:
        '200':
          description: An ExportMetricsServiceResponse, whose partial success counts any refused points.
          content: {application/x-protobuf: {}, application/json: {}}
        '400': {description: The body is malformed.}
        '413': {$ref: '#/components/responses/TooLarge'}
        '415': {$ref: '#/components/responses/Unsupported'}
        '503': {$ref: '#/components/responses/Overloaded'}
        default: {$ref: '#/components/responses/Error'}
  /metric/v1:
    post:
      tags: [write]
      summary: New Relic's Metric API
      parameters:
        - {name: Content-Encoding, in: header, schema: {enum: [gzip]}}
      requestBody:
        required: true
        content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/MetricBlock'}}}}
      responses:
        '202':
          description: All is on disk.
          content: {application/json: {schema: {$ref: '#/components/schemas/MetricReport'}}}
        '400':
          description: The body is malformed, or some points were refused and the others stored.
          content: {application/json: {schema: {$ref: '#/components/schemas/MetricReport'}}}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Overloaded'}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/import/batch:
    post:
      tags: [write]
      summary: Take a batch from `salar import`
      description: The body's format is private to the command. See import-export.md.
      requestBody:
        required: true
        content: {application/vnd.salar.batch.v1: {}}
      responses:
        '200':
          description: The batch was read. The reply counts what is on disk, and lists what was refused.
          content: {application/json: {schema: {type: object}}}
        '413': {$ref: '#/components/responses/TooLarge'}
        '415': {$ref: '#/components/responses/Unsupported'}
        '503': {$ref: '#/components/responses/Overloaded'}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/export:
    get:
      tags: [read]
      summary: Export series as JSON lines
      parameters:
        - name: parameters
          in: query
          schema: &export
            type: object
            required: ['match[]']
            properties:
              'match[]': {type: array, items: {type: string}, description: Series selectors.}
              start: {type: string, description: RFC 3339 or seconds since 1970.}
              end: {type: string, description: RFC 3339 or seconds since 1970.}
      responses: &exported
        '200':
          description: The lines described in import-export.md. A failure part-way breaks the connection.
          content: {application/x-ndjson: {}}
        '503': {$ref: '#/components/responses/Overloaded'}
        default: {$ref: '#/components/responses/Error'}
    post:
      tags: [read]
      summary: Export series as JSON lines
      requestBody:
        required: true
        content: {application/x-www-form-urlencoded: {schema: *export}}
      responses: *exported
  /api/v1/query:
    get:
      tags: [read]
      summary: Evaluate PromQL at an instant
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/InstantQuery'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/QueryResult'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      tags: [read]
      summary: Evaluate PromQL at an instant
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: '#/components/schemas/InstantQuery'}}}}
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/QueryResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/query_range:
    get:
      tags: [read]
      summary: Evaluate PromQL at each step of a range
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/RangeQuery'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/QueryResult'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      tags: [read]
      summary: Evaluate PromQL at each step of a range
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: '#/components/schemas/RangeQuery'}}}}
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/QueryResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/nrql:
    get:
      tags: [read]
      summary: Evaluate NRQL
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/Statement'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/NRQLResult'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      tags: [read]
      summary: Evaluate NRQL
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: '#/components/schemas/Statement'}}}}
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/NRQLResult'}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/explain:
    get:
      tags: [read]
      summary: Run a query in either language and say what it read
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/ExplainedQuery'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/Explanation'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      tags: [read]
      summary: Run a query in either language and say what it read
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: '#/components/schemas/ExplainedQuery'}}}}
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/Explanation'}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/format_query:
    get:
      tags: [read]
      summary: Lay out PromQL
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/QueryText'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {type: string}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      tags: [read]
      summary: Lay out PromQL
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: '#/components/schemas/QueryText'}}}}
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {type: string}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/parse_query:
    get:
      tags: [read]
      summary: Return PromQL's syntax tree
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/QueryText'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {type: object}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      tags: [read]
      summary: Return PromQL's syntax tree
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: '#/components/schemas/QueryText'}}}}
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {type: object}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/query_exemplars:
    get:
      tags: [read]
      summary: List the exemplars of a query's selectors
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/ExemplarQuery'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/Exemplars'}}}
        '204': {description: The query has no selector.}
        default: {$ref: '#/components/responses/Error'}
    post:
      tags: [read]
      summary: List the exemplars of a query's selectors
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: '#/components/schemas/ExemplarQuery'}}}}
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/Exemplars'}}}
        '204': {description: The query has no selector.}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/series:
    get:
      tags: [read]
      summary: List series
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/SeriesLookup'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {type: array, items: {$ref: '#/components/schemas/Labels'}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      tags: [read]
      summary: List series
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: '#/components/schemas/SeriesLookup'}}}}
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {type: array, items: {$ref: '#/components/schemas/Labels'}}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/labels:
    get:
      tags: [read]
      summary: List label names
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/Lookup'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/Strings'}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      tags: [read]
      summary: List label names
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: '#/components/schemas/Lookup'}}}}
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/Strings'}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/label/{name}/values:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}, description: Plain or U__-escaped.}
    get:
      tags: [read]
      summary: List a label's values
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/Lookup'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/Strings'}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/metadata:
    get:
      tags: [read]
      summary: List the type, unit and help of metric families
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/MetadataFilter'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/Metadata'}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/rules:
    get:
      tags: [read]
      summary: List rule groups
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/RuleFilter'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/RuleGroups'}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/alerts:
    get:
      tags: [read]
      summary: List pending and firing alerts
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {properties: {alerts: {type: array, items: {$ref: '#/components/schemas/Alert'}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/status/buildinfo:
    get:
      tags: [read]
      summary: Describe the build
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/Build'}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/status/tsdb:
    get:
      tags: [read]
      summary: Count active series and name the largest sources
      parameters: [{name: parameters, in: query, schema: {$ref: '#/components/schemas/CardinalityLimit'}}]
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/Cardinality'}}}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/status/tablets:
    get:
      tags: [read]
      summary: List each table's tablets
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {type: array, items: {$ref: '#/components/schemas/Tablet'}}}}
        '501': {description: The server is a node on a shared engine.}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/status/tablets/history:
    get:
      tags: [read]
      summary: List the tablets with the last hour's load on their key ranges
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/TabletHistory'}}}
        '501': {description: The server is a node on a shared engine.}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/status/cluster:
    get:
      tags: [read]
      summary: List the cluster's nodes and their buckets, as this node knows them
      description: Needs a token for all tenants.
      responses:
        '200':
          description: Success.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Success', properties: {data: {$ref: '#/components/schemas/Cluster'}}}
        '501': {description: The server runs alone on the embedded engine.}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/read:
    post:
      tags: [read]
      summary: Prometheus remote-read, sampled or streamed
      requestBody:
        required: true
        description: A ReadRequest in one snappy block.
        content: {application/x-protobuf: {}}
      responses:
        '200':
          description: A ReadResponse in one snappy block, or frames of ChunkedReadResponse.
          content:
            application/x-protobuf: {}
            application/x-streamed-protobuf; proto=prometheus.ChunkedReadResponse: {}
        default:
          description: A failure, with the status that a query would have.
          content: {text/plain: {}, application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
  /api/v1/admin/tsdb/delete_series:
    post:
      tags: [admin]
      summary: Delete samples
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: '#/components/schemas/Deletion'}}}}
      responses:
        '204': {description: No answer shows the samples any more.}
        default: {$ref: '#/components/responses/Error'}
    put:
      tags: [admin]
      summary: Delete samples
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {$ref: '#/components/schemas/Deletion'}}}}
      responses:
        '204': {description: No answer shows the samples any more.}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/admin/flush:
    post:
      tags: [admin]
      summary: Flush, merge and compact all that was written, on every node
      responses:
        '204': {description: Done; the log's space is free.}
        default: {$ref: '#/components/responses/Error'}
  /api/v1/admin/backup:
    post:
      tags: [admin]
      summary: Send a consistent copy of the whole store, as `salar backup` asks for it
      requestBody:
        description: The manifest of an earlier backup, whose unchanged files are then left out.
        content: {application/json: {schema: {type: object}}}
      responses:
        '200':
          description: The files and a manifest.
          content: {application/x-tar: {}}
        '409': {description: "Another backup is running, or the manifest is of another store."}
        '501': {description: The server is a node on a shared engine.}
        default: {$ref: '#/components/responses/Error'}
  /:
    get:
      tags: [public]
      summary: Show the web page
      security: []
      parameters:
        - {name: query, in: query, description: "A query to open, as in the links of alerts.", schema: {type: string}}
      responses:
        '200': {description: The page., content: {text/html: {}}}
  /assets/{name}:
    get:
      tags: [public]
      summary: Fetch a file that the web page loads
      security: []
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        '200': {description: The file.}
        '404': {description: There is no such file.}
  /-/healthy:
    get:
      tags: [public]
      summary: Say whether the process is running
      security: []
      responses:
        '200': {description: It is., content: {text/plain: {}}}
  /-/ready:
    get:
      tags: [public]
      summary: Say whether the log is replayed and queries answer
      security: []
      responses:
        '200': {description: They do., content: {text/plain: {}}}
        '503': {$ref: '#/components/responses/Error'}
  /metrics:
    get:
      tags: [read]
      summary: Expose Salar's own metrics, for all tenants
      responses:
        '200': {description: Metrics in a format that Prometheus scrapes., content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Error'}
  /debug/pprof/:
    get:
      tags: [admin]
      summary: List Go's runtime profiles, each of which is served under this path
      responses:
        '200': {description: The list., content: {text/html: {}}}
        default: {$ref: '#/components/responses/Error'}
  /debug/pprof/profile:
    get:
      tags: [admin]
      summary: Record a CPU profile
      parameters: [{name: seconds, in: query, schema: {type: integer}}]
      responses:
        '200': {description: A profile for `go tool pprof`., content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Error'}
  /debug/pprof/trace:
    get:
      tags: [admin]
      summary: Record an execution trace
      parameters: [{name: seconds, in: query, schema: {type: integer}}]
      responses:
        '200': {description: A trace for `go tool trace`., content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Error'}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: The password is the token.}
    apiKey: {type: apiKey, in: header, name: Api-Key}
  responses:
    Error:
      description: >-
        400, bad parameters or a bad query; 401 and 403, access is denied; 413, the body is too
        large; 422, the query failed on the data or ran out of memory; 499, the client left; 500, a
        storage fault; 503, out of time, overloaded or not ready.
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
    TooLarge: {description: The body is past the limit on its size.}
    Unsupported: {description: The content type or encoding is unknown.}
    Overloaded:
      description: Nothing is promised. Send the request again.
      headers: {Retry-After: {schema: {type: integer}}}
  schemas:
    Time: {type: string, description: Seconds since 1970 or RFC 3339., examples: ['1700000000.5', '2023-11-14T22:13:20Z']}
    Duration: {type: string, description: Seconds or a PromQL duration., examples: ['0.5', 1h30m]}
    Limit: {type: integer, minimum: 0, description: The most results to return; 0 is all.}
    Strings: {type: array, items: {type: string}}
    Labels: {type: object, additionalProperties: {type: string}}
    QueryText:
      type: object
      required: [query]
      properties: {query: {type: string}}
    PromQLQuery:
      $ref: '#/components/schemas/QueryText'
      properties:
        limit: {$ref: '#/components/schemas/Limit'}
        timeout: {$ref: '#/components/schemas/Duration'}
        lookback_delta: {$ref: '#/components/schemas/Duration'}
        nocache: {type: boolean, description: Neither read nor fill the result cache.}
        stats: {type: string, description: Any value adds `stats` to the answer.}
    InstantQuery:
      $ref: '#/components/schemas/PromQLQuery'
      properties: {time: {$ref: '#/components/schemas/Time'}}
    RangeQuery:
      $ref: '#/components/schemas/PromQLQuery'
      required: [start, end, step]
      properties:
        start: {$ref: '#/components/schemas/Time'}
        end: {$ref: '#/components/schemas/Time'}
        step: {$ref: '#/components/schemas/Duration'}
    Statement:
      $ref: '#/components/schemas/QueryText'
      properties:
        time: {$ref: '#/components/schemas/Time', description: The time that the query takes for now.}
        timeout: {$ref: '#/components/schemas/Duration'}
    ExplainedQuery:
      anyOf:
        - {$ref: '#/components/schemas/InstantQuery'}
        - {$ref: '#/components/schemas/RangeQuery'}
    Span:
      type: object
      properties:
        start: {$ref: '#/components/schemas/Time'}
        end: {$ref: '#/components/schemas/Time'}
    ExemplarQuery:
      allOf:
        - {$ref: '#/components/schemas/QueryText'}
        - {$ref: '#/components/schemas/Span'}
    Selection:
      $ref: '#/components/schemas/Span'
      properties:
        match[]: {$ref: '#/components/schemas/Strings', description: Alternative selectors. Each needs a matcher that an empty value fails.}
    Lookup:
      $ref: '#/components/schemas/Selection'
      properties: {limit: {$ref: '#/components/schemas/Limit'}}
    SeriesLookup: {$ref: '#/components/schemas/Lookup', required: ['match[]']}
    Deletion: {$ref: '#/components/schemas/Selection', required: ['match[]']}
    MetadataFilter:
      type: object
      properties:
        metric: {type: string}
        limit: {type: integer, description: The most families to return; a negative number is all.}
    CardinalityLimit:
      type: object
      properties: {limit: {type: integer, minimum: 1, maximum: 10000, default: 10}}
    RuleFilter:
      type: object
      properties:
        type: {enum: [alert, record]}
        rule_name[]: {$ref: '#/components/schemas/Strings'}
        rule_group[]: {$ref: '#/components/schemas/Strings'}
        file[]: {$ref: '#/components/schemas/Strings'}
        match[]: {$ref: '#/components/schemas/Strings', description: Selectors on the rules' own labels.}
        exclude_alerts: {type: boolean}
        group_limit: {type: integer, minimum: 1}
        group_next_token: {type: string}
    Success:
      type: object
      required: [status, data]
      properties:
        status: {const: success}
        warnings: {$ref: '#/components/schemas/Strings'}
        infos: {$ref: '#/components/schemas/Strings'}
    Failure:
      type: object
      required: [status, errorType, error]
      properties:
        status: {const: error}
        errorType: {type: string, examples: [bad_data, execution, canceled, timeout, unavailable, internal]}
        error: {type: string}
    Point:
      type: array
      description: Seconds since 1970, and a value as text.
      prefixItems: [{type: number}, {type: string}]
    HistogramPoint:
      type: array
      prefixItems:
        - type: number
        - properties:
            count: {type: string}
            sum: {type: string}
            buckets:
              type: array
              items:
                type: array
                description: Which bounds are included (0 upper, 1 lower, 2 neither, 3 both), the lower, the upper and the count.
                prefixItems: [{type: integer}, {type: string}, {type: string}, {type: string}]
    QueryResult:
      type: object
      required: [resultType, result]
      properties:
        resultType: {enum: [vector, matrix, scalar, string]}
        result:
          anyOf:
            - {$ref: '#/components/schemas/Point'}
            - type: array
              items:
                required: [metric]
                properties:
                  metric: {$ref: '#/components/schemas/Labels'}
                  value: {$ref: '#/components/schemas/Point'}
                  histogram: {$ref: '#/components/schemas/HistogramPoint'}
                  values: {type: array, items: {$ref: '#/components/schemas/Point'}}
                  histograms: {type: array, items: {$ref: '#/components/schemas/HistogramPoint'}}
        stats: {type: object}
    NRQLResult:
      type: object
      required: [results]
      properties:
        results:
          type: array
          description: Flat rows, with a value under each column's name.
          items:
            type: object
            properties:
              facet: {type: [string, array, 'null']}
              beginTimeSeconds: {type: number}
              endTimeSeconds: {type: number}
              comparison: {enum: [current, previous]}
        metadata:
          properties:
            columns: {$ref: '#/components/schemas/Strings'}
            facets: {$ref: '#/components/schemas/Strings'}
            beginTimeMillis: {type: integer}
            endTimeMillis: {type: integer}
            resolutionSeconds: {type: integer, description: Present if rollups stood in for expired points.}
            messages: {$ref: '#/components/schemas/Strings'}
    Cost:
      type: object
      properties: {rowsRead: {type: integer}, bytesRead: {type: integer}, samplesRead: {type: integer}}
    Explanation:
      $ref: '#/components/schemas/Cost'
      properties:
        pushedDown: {$ref: '#/components/schemas/Strings'}
        engine: {type: boolean}
        delegated: {$ref: '#/components/schemas/Strings'}
        distributed: {$ref: '#/components/schemas/Strings'}
        scans:
          type: array
          items:
            $ref: '#/components/schemas/Cost'
            properties:
              selector: {type: string}
              minTime: {type: integer}
              maxTime: {type: integer}
              series: {type: integer}
              headSeries: {type: integer}
              buckets: {type: array, items: {type: integer}}
              ranges: {type: array, items: {properties: {start: {type: string}, end: {type: string}}}}
              rangeCount: {type: integer}
              tablets: {type: integer}
    Exemplars:
      type: array
      items:
        properties:
          seriesLabels: {$ref: '#/components/schemas/Labels'}
          exemplars:
            type: array
            items:
              properties:
                labels: {$ref: '#/components/schemas/Labels'}
                value: {type: string}
                timestamp: {type: number}
    Metadata:
      type: object
      additionalProperties:
        type: array
        items: {properties: {type: {type: string}, unit: {type: string}, help: {type: string}}}
    Alert:
      type: object
      properties:
        labels: {$ref: '#/components/schemas/Labels'}
        annotations: {$ref: '#/components/schemas/Labels'}
        state: {enum: [pending, firing]}
        activeAt: {type: string, format: date-time}
        keepFiringSince: {type: string, format: date-time}
        value: {type: string}
    Evaluated:
      type: object
      properties:
        name: {type: string}
        evaluationTime: {type: number}
        lastEvaluation: {type: string, format: date-time}
    Rule:
      $ref: '#/components/schemas/Evaluated'
      properties:
        type: {enum: [alerting, recording]}
        query: {type: string}
        labels: {$ref: '#/components/schemas/Labels'}
        health: {enum: [unknown, ok, err]}
        lastError: {type: string}
        state: {enum: [unknown, inactive, pending, firing]}
        duration: {type: number}
        keepFiringFor: {type: number}
        annotations: {$ref: '#/components/schemas/Labels'}
        alerts: {type: [array, 'null'], items: {$ref: '#/components/schemas/Alert'}}
    RuleGroups:
      type: object
      properties:
        groupNextToken: {type: string}
        groups:
          type: array
          items:
            $ref: '#/components/schemas/Evaluated'
            properties:
              file: {type: string}
              interval: {type: number}
              limit: {type: integer}
              rules: {type: array, items: {$ref: '#/components/schemas/Rule'}}
    Build:
      type: object
      properties:
        version: {type: string, description: The Prometheus release whose API this is.}
        application: {const: Salar}
        salarVersion: {type: string}
        revision: {type: string}
        goVersion: {type: string}
    Tallies:
      type: array
      items: {properties: {name: {type: string}, value: {type: integer}}}
    Cardinality:
      type: object
      properties:
        headStats:
          properties: {numSeries: {type: integer}, numLabelPairs: {type: integer}, minTime: {type: integer}, maxTime: {type: integer}}
        seriesCountByMetricName: {$ref: '#/components/schemas/Tallies'}
        labelValueCountByLabelName: {$ref: '#/components/schemas/Tallies'}
        memoryInBytesByLabelName: {$ref: '#/components/schemas/Tallies'}
        seriesCountByLabelValuePair: {$ref: '#/components/schemas/Tallies'}
        refusedSeriesCountByMetricName: {$ref: '#/components/schemas/Tallies'}
    TabletBound:
      type: [object, 'null']
      description: A row key, or null at the end of a table.
      properties:
        hex: {type: string}
        bucket: {type: integer}
        day: {type: string}
        tenant: {type: string}
        metric: {type: string}
        promoted: {$ref: '#/components/schemas/Labels'}
        hidden: {type: boolean, description: The key is another tenant's.}
    Cluster:
      type: object
      properties:
        version: {type: integer, description: Rises with each change of members or leases.}
        buckets: {type: integer}
        unassigned: {type: array, items: {type: integer}, description: The buckets that no node has a lease on.}
        nodes:
          type: array
          items:
            type: object
            properties:
              session: {type: string}
              address: {type: string}
              state: {type: string, enum: [active, standby, leaving]}
              self: {type: boolean, description: It is the node that answers.}
              reachable: {type: boolean, description: It answers that node.}
              buckets: {type: array, items: {type: integer}}
    Tablet:
      type: object
      properties:
        table: {type: string}
        start: {$ref: '#/components/schemas/TabletBound'}
        end: {$ref: '#/components/schemas/TabletBound'}
        bytes: {type: integer}
    TabletHistory:
      type: object
      properties:
        frames:
          type: array
          description: Spans of time in milliseconds, oldest first.
          items: {type: object, properties: {start: {type: integer}, end: {type: integer}}}
        tablets:
          type: array
          items:
            $ref: '#/components/schemas/Tablet'
            properties:
              history:
                type: array
                description: The load in each frame, by its index, in which the key range was not idle.
                items: {type: object, properties: {frame: {type: integer}, cellsReadPerSecond: {type: number}, rowsWrittenPerSecond: {type: number}}}
    MetricFields:
      type: object
      properties:
        timestamp: {type: number}
        interval.ms: {type: number}
        attributes: {type: object, additionalProperties: {type: [string, number, boolean]}}
    MetricBlock:
      type: object
      required: [metrics]
      properties:
        common: {$ref: '#/components/schemas/MetricFields'}
        metrics:
          type: array
          items:
            $ref: '#/components/schemas/MetricFields'
            required: [name, value]
            properties:
              name: {type: string}
              type: {enum: [gauge, count, summary]}
              value: {type: [number, object], description: "A summary's has count, sum, min and max."}
    MetricReport:
      type: object
      properties:
        requestId: {type: string}
        error: {type: string}
        refusedCount: {type: integer}
        refused:
          type: array
          maxItems: 100
          items: {properties: {block: {type: integer}, index: {type: integer}, name: {type: string}, reason: {type: string}}}
