receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:GRPC}
      http:
        endpoint: ${env:HTTP}

exporters:
  clickhouse:
    endpoint: tcp://${env:CLICKHOUSE}
    database: ${env:DATABASE}
    username: ${env:USERNAME}
    password: "${env:PASSWORD}"
    # The queue below makes the batches. On loopback, compression would only cost CPU.
    async_insert: false
    compress: none
    timeout: 2m
    sending_queue:
      # A request is answered once its spans are stored.
      wait_for_result: true
      block_on_overflow: true
      sizer: items
      queue_size: 100000
      batch:
        min_size: 5000
        max_size: 10000
        flush_timeout: 1s

service:
  telemetry:
    metrics:
      level: none
    logs:
      level: warn
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [clickhouse]
