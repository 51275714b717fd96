# For "promtool test rules". Each test has a node in trouble, and one that is well. A value lasts a minute.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: 1 0x40}
      - {series: 'up{instance="b"}', values: 1x41}
      - {series: 'dunlin_node_info{instance="a"}', values: 1 stale}
      - {series: 'dunlin_node_info{instance="b"}', values: 1x41}
      - {series: 'up{instance="something-else"}', values: 0x41}
    alert_rule_test:
      - alertname: DunlinNodeDown
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a does not answer on its ops port."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_ready{instance="a"}', values: 0x40}
      - {series: 'dunlin_ready{instance="b"}', values: 1x27 0 0 1x10}
    alert_rule_test:
      - alertname: DunlinNodeNotReady
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a cannot do its job. Its /readyz says why."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_dependency_up{instance="a",need="optional",dependency="redis"}', values: 0x40}
      - {series: 'dunlin_dependency_up{instance="b",need="optional",dependency="redis"}', values: 1x40}
    alert_rule_test:
      - alertname: DunlinDependencyDown
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, need: optional, dependency: redis, severity: warning}
            exp_annotations: {summary: "a is working without redis."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_node_info{instance="a",region="east"}', values: 1x40}
      - {series: 'dunlin_node_info{instance="b",region="west"}', values: 1x40}
      - {series: 'dunlin_shards{instance="a"}', values: 32x40}
      - {series: 'dunlin_shards{instance="b"}', values: 32x40}
      - {series: 'dunlin_shards_served{instance="a"}', values: 31x40}
      - {series: 'dunlin_shards_served{instance="b"}', values: 32x40}
    alert_rule_test:
      - alertname: DunlinShardsNotServed
        eval_time: 29m
        exp_alerts:
          - exp_labels: {region: east, severity: critical}
            exp_annotations: {summary: "Some shards of region east have no core."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_shard_takeovers_total{instance="a"}', values: 0+20x40}
      - {series: 'dunlin_shard_takeovers_total{instance="b"}', values: 0x20 32x20}
      - {series: 'dunlin_shards{instance="a"}', values: 32x40}
      - {series: 'dunlin_shards{instance="b"}', values: 32x40}
    alert_rule_test:
      - alertname: DunlinShardsChangingHands
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a keeps taking shards over: cores may be cut off from each other."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_errors_total{instance="a",code="unavailable"}', values: 0+60x40}
      - {series: 'dunlin_errors_total{instance="b",code="forbidden"}', values: 0+60x40}
    alert_rule_test:
      - alertname: DunlinServerErrors
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, code: unavailable, severity: critical}
            exp_annotations: {summary: "a is refusing clients with unavailable."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_errors_total{instance="a",code="cold_damaged"}', values: 0x20 1x20}
      - {series: 'dunlin_errors_total{instance="b",code="cold_damaged"}', values: 0x40}
    alert_rule_test:
      - alertname: DunlinColdFileDamaged
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a met a cold file that is missing or corrupt. Its log names the object."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_commit_duration_seconds_bucket{instance="a",le="0.25"}', values: 0+90x40}
      - {series: 'dunlin_commit_duration_seconds_bucket{instance="b",le="0.25"}', values: 0+100x40}
      - {series: 'dunlin_commit_duration_seconds_bucket{instance="a",le="0.5"}', values: 0+100x40}
      - {series: 'dunlin_commit_duration_seconds_bucket{instance="b",le="0.5"}', values: 0+100x40}
      - {series: 'dunlin_commit_duration_seconds_bucket{instance="a",le="+Inf"}', values: 0+100x40}
      - {series: 'dunlin_commit_duration_seconds_bucket{instance="b",le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - alertname: DunlinCommitsSlow
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "On a, one commit in a hundred takes over 250 ms."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_shedding{instance="a",work="typing"}', values: 1x40}
      - {series: 'dunlin_shedding{instance="b",work="typing"}', values: 0x27 1 0x11}
    alert_rule_test:
      - alertname: DunlinOverloaded
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a is shedding work."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_projection_lag_seconds{instance="a"}', values: 0+60x40}
      - {series: 'dunlin_projection_lag_seconds{instance="b"}', values: 4x40}
    alert_rule_test:
      - alertname: DunlinProjectionBehind
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "History on a is over 30 s behind the journal, so senders will be made to wait."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_consumer_lag_seconds{instance="a",consumer="search"}', values: 0+60x40}
      - {series: 'dunlin_consumer_lag_seconds{instance="b",consumer="webhooks"}', values: 0+60x40}
    alert_rule_test:
      - alertname: DunlinConsumerBehind
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, consumer: search, severity: warning}
            exp_annotations: {summary: "On a, search is over five minutes behind."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_consumer_lag_seconds{instance="a",consumer="webhooks"}', values: 90000x40}
      - {series: 'dunlin_consumer_lag_seconds{instance="b",consumer="webhooks"}', values: 3600x40}
    alert_rule_test:
      - alertname: DunlinWebhookBehind
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, consumer: webhooks, severity: warning}
            exp_annotations: {summary: "On a, a webhook is a day behind. After seven, it loses events."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_disconnects_total{instance="a",reason="slow_reader"}', values: 0+120x40}
      - {series: 'dunlin_disconnects_total{instance="b",reason="slow_reader"}', values: 0+1x40}
    alert_rule_test:
      - alertname: DunlinSlowReaders
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, reason: slow_reader, severity: warning}
            exp_annotations: {summary: "a keeps closing connections that cannot keep up."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_link_drops_total{instance="a"}', values: 0+1x40}
      - {series: 'dunlin_link_drops_total{instance="b"}', values: 0x20 1x20}
    alert_rule_test:
      - alertname: DunlinLinksDropping
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a keeps losing its links to cores."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_gossip_health_score{instance="a"}', values: 7x40}
      - {series: 'dunlin_gossip_health_score{instance="b"}', values: 0x40}
    alert_rule_test:
      - alertname: DunlinGossipUnhealthy
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a is missing gossip's probes: check its processors, and UDP to its gossip port."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_tiering_passes_total{instance="a",outcome="failed"}', values: 0x9 1x9 2x9 3x9}
      - {series: 'dunlin_tiering_passes_total{instance="b",outcome="failed"}', values: 0x20 1x20}
    alert_rule_test:
      - alertname: DunlinTieringFailing
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, outcome: failed, severity: warning}
            exp_annotations: {summary: "Tiering passes fail on a, so retention may be late."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_jobs_total{instance="a",outcome="failed",kind="erasure"}', values: 0x20 1x20}
      - {series: 'dunlin_jobs_total{instance="b",outcome="failed",kind="erasure"}', values: 0x40}
    alert_rule_test:
      - alertname: DunlinJobFailed
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, outcome: failed, kind: erasure, severity: warning}
            exp_annotations: {summary: "An erasure failed on a."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_push_attempts_total{provider="apns",outcome="refused"}', values: 0+9x40}
      - {series: 'dunlin_push_attempts_total{provider="apns",outcome="sent"}', values: 0+1x40}
      - {series: 'dunlin_push_attempts_total{provider="fcm",outcome="retry"}', values: 0+1x40}
      - {series: 'dunlin_push_attempts_total{provider="fcm",outcome="sent"}', values: 0+9x40}
    alert_rule_test:
      - alertname: DunlinPushFailing
        eval_time: 29m
        exp_alerts:
          - exp_labels: {provider: apns, severity: warning}
            exp_annotations: {summary: "Most requests to apns fail."}
  - interval: 1m
    input_series:
      - {series: 'dunlin_disk_free_bytes{instance="a"}', values: 5x40}
      - {series: 'dunlin_disk_free_bytes{instance="b"}', values: 50x40}
      - {series: 'dunlin_disk_size_bytes{instance="a"}', values: 100x40}
      - {series: 'dunlin_disk_size_bytes{instance="b"}', values: 100x40}
    alert_rule_test:
      - alertname: DunlinDiskNearlyFull
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "Under a tenth of the disk of a is free."}
  - interval: 1m
    input_series:
      - {series: 'process_open_fds{instance="a"}', values: 900x40}
      - {series: 'process_open_fds{instance="b"}', values: 100x40}
      - {series: 'process_max_fds{instance="a"}', values: 1024x40}
      - {series: 'process_max_fds{instance="b"}', values: 1024x40}
      - {series: 'dunlin_node_info{instance="a"}', values: 1x40}
      - {series: 'dunlin_node_info{instance="b"}', values: 1x40}
    alert_rule_test:
      - alertname: DunlinDescriptorsRunningOut
        eval_time: 29m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a has used four fifths of its descriptors. Each WebSocket takes one."}
