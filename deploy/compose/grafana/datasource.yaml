apiVersion: 1
datasources:
  - name: Salar
    uid: salar
    type: prometheus
    access: proxy
    url: http://salar:9470
    isDefault: true
    basicAuth: true
    basicAuthUser: grafana
    jsonData:
      timeInterval: 15s
    secureJsonData:
      basicAuthPassword: $__file{/secrets/grafana.token}
