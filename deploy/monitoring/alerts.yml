# Prometheus rules for Dunlin. alerts_test.yml shows when each fires.
groups:
  - name: dunlin
    rules:
      - alert: DunlinNodeDown
        expr: up == 0 and on (instance) last_over_time(dunlin_node_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer on its ops port."
      - alert: DunlinNodeNotReady
        expr: dunlin_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot do its job. Its /readyz says why."
      - alert: DunlinDependencyDown
        expr: dunlin_dependency_up{need="optional"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is working without {{ $labels.dependency }}."
      - alert: DunlinShardsNotServed
        expr: >-
          sum by (region) (dunlin_shards_served * on (instance) group_left (region) dunlin_node_info)
          < max by (region) (dunlin_shards * on (instance) group_left (region) dunlin_node_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Some shards of region {{ $labels.region }} have no core."
      - alert: DunlinShardsChangingHands
        expr: increase(dunlin_shard_takeovers_total[15m]) > 3 * dunlin_shards
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps taking shards over: cores may be cut off from each other."
      - alert: DunlinServerErrors
        expr: sum by (instance, code) (rate(dunlin_errors_total{code=~"internal|unavailable|storage_full|cold_unavailable"}[5m])) > 0.1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is refusing clients with {{ $labels.code }}."
      - alert: DunlinColdFileDamaged
        expr: sum by (instance) (increase(dunlin_errors_total{code="cold_damaged"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} met a cold file that is missing or corrupt. Its log names the object."
      - alert: DunlinCommitsSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(dunlin_commit_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, one commit in a hundred takes over 250 ms."
      - alert: DunlinOverloaded
        expr: >-
          sum by (instance) (rate(dunlin_errors_total{code="overloaded"}[5m])) > 1
          or max by (instance) (avg_over_time(dunlin_shedding[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is shedding work."
      - alert: DunlinProjectionBehind
        expr: dunlin_projection_lag_seconds > 30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "History on {{ $labels.instance }} is over 30 s behind the journal, so senders will be made to wait."
      - alert: DunlinConsumerBehind
        expr: dunlin_consumer_lag_seconds{consumer!="webhooks"} > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, {{ $labels.consumer }} is over five minutes behind."
      - alert: DunlinWebhookBehind
        expr: dunlin_consumer_lag_seconds{consumer="webhooks"} > 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, a webhook is a day behind. After seven, it loses events."
      - alert: DunlinSlowReaders
        expr: rate(dunlin_disconnects_total{reason="slow_reader"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps closing connections that cannot keep up."
      - alert: DunlinLinksDropping
        expr: increase(dunlin_link_drops_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its links to cores."
      - alert: DunlinGossipUnhealthy
        expr: dunlin_gossip_health_score > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is missing gossip's probes: check its processors, and UDP to its gossip port."
      - alert: DunlinTieringFailing
        expr: increase(dunlin_tiering_passes_total{outcome="failed"}[1h]) > 1
        labels: {severity: warning}
        annotations:
          summary: "Tiering passes fail on {{ $labels.instance }}, so retention may be late."
      - alert: DunlinJobFailed
        expr: increase(dunlin_jobs_total{outcome="failed",kind=~"erasure|export"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "An {{ $labels.kind }} failed on {{ $labels.instance }}."
      - alert: DunlinPushFailing
        expr: >-
          sum by (provider) (rate(dunlin_push_attempts_total{outcome=~"retry|refused"}[10m]))
          > 0.5 * sum by (provider) (rate(dunlin_push_attempts_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most requests to {{ $labels.provider }} fail."
      - alert: DunlinDiskNearlyFull
        expr: dunlin_disk_free_bytes < 0.1 * dunlin_disk_size_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Under a tenth of the disk of {{ $labels.instance }} is free."
      - alert: DunlinDescriptorsRunningOut
        expr: process_open_fds > 0.8 * process_max_fds and on (instance) dunlin_node_info
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used four fifths of its descriptors. Each WebSocket takes one."
