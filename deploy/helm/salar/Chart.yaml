apiVersion: v2
name: salar
description: A metrics store that takes remote-write and OTLP, and answers PromQL and NRQL.
type: application
version: 0.1.0
appVersion: "0.1.0"
home: https://github.com/salar/salar
