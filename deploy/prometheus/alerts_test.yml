# promtool test rules deploy/prometheus/alerts_test.yml
# In each test the stream `sick` has the fault, and the others come close to it and stay quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a service that is gone, unlike one that restarts
    interval: 1m
    input_series:
      - {series: 'up{job="stream-fs", instance="sick"}', values: 1+0x4 0+0x10}
      - {series: 'up{job="stream-fs", instance="restarted"}', values: 1+0x9 0 0 0 1+0x2}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="StreamFsDown", instance="sick"}', value: 1}

  - name: a service that is not even a target
    alert_rule_test:
      - alertname: StreamFsDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: stream-fs, severity: critical}
            exp_annotations:
              summary: stream-fs does not answer.
              runbook: docs/runbook.md#streamfsdown

  - name: a stall, unlike a backlog or a quiet night
    interval: 1m
    input_series:
      - {series: 'stream_fs_lag_messages{name="sick", topic="t"}', values: 50+0x20}
      - {series: 'stream_fs_last_batch_timestamp_seconds{name="sick"}', values: 0+0x20}
      - {series: 'stream_fs_lag_messages{name="busy", topic="t"}', values: 50+0x20}
      - {series: 'stream_fs_last_batch_timestamp_seconds{name="busy"}', values: 0+60x20}
      - {series: 'stream_fs_lag_messages{name="quiet", topic="t"}', values: 0+0x14 1}
      - {series: 'stream_fs_last_batch_timestamp_seconds{name="quiet"}', values: 0+0x20}
    promql_expr_test:
      - expr: &firing count by (alertname, name) (ALERTS{alertstate="firing", name!=""})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="StreamFsStalled", name="sick"}', value: 1}

  - name: a feed that has dried up
    interval: 1m
    input_series:
      - {series: 'stream_fs_last_batch_timestamp_seconds{name="sick"}', values: 0+0x420}
      - {series: 'stream_fs_last_batch_timestamp_seconds{name="slow"}', values: 0+0x120 7200+0x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="StreamFsSilent", name="sick"}', value: 1}

  - name: a lag that grows, unlike one that is worked off
    interval: 1m
    input_series:
      - {series: 'stream_fs_lag_messages{name="sick", topic="t"}', values: 100000+5000x30}
      - {series: 'stream_fs_lag_messages{name="rebuilt", topic="t"}', values: 900000-5000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamFsFallingBehind", name="sick"}', value: 1}

  - name: outages, unlike a broker's restart
    interval: 1m
    input_series:
      - {series: 'stream_fs_broker_reachable{name="sick"}', values: 1 0+0x10}
      - {series: 'stream_fs_registry_reachable{name="sick"}', values: 1 0+0x10}
      - {series: 'stream_fs_broker_reachable{name="restarted"}', values: 1+0x7 0 0 0}
      - {series: 'stream_fs_registry_reachable{name="restarted"}', values: 1+0x7 0 0 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="StreamFsBrokerUnreachable", name="sick"}', value: 1}
          - {labels: '{alertname="StreamFsRegistryUnreachable", name="sick"}', value: 1}

  - name: publishing that keeps failing, unlike one failure
    interval: 1m
    input_series:
      - {series: 'stream_fs_outbox_messages{name="sick"}', values: 0 1+0x10}
      - {series: 'stream_fs_publish_failures_total{name="sick"}', values: 0+1x11}
      - {series: 'stream_fs_outbox_messages{name="mended"}', values: 0 1 0+0x9}
      - {series: 'stream_fs_publish_failures_total{name="mended"}', values: 0 1+0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="StreamFsPublishFailing", name="sick"}', value: 1}

  - name: many rejects, or nothing but rejects, unlike a few
    interval: 1m
    input_series:
      - {series: 'stream_fs_records_read_total{name="sick"}', values: 0+1000x20}
      - {series: 'stream_fs_records_total{name="sick", fate="rejected"}', values: 0+20x20}
      - {series: 'stream_fs_records_read_total{name="sickest"}', values: 0+0x20}
      - {series: 'stream_fs_records_total{name="sickest", fate="rejected"}', values: 0+20x20}
      - {series: 'stream_fs_records_read_total{name="well"}', values: 0+1000x20}
      - {series: 'stream_fs_records_total{name="well", fate="rejected"}', values: 0+2x20}
      - {series: 'stream_fs_records_total{name="well", fate="replaced"}', values: 0+500x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="StreamFsRejects", name="sick"}', value: 1}
          - {labels: '{alertname="StreamFsRejects", name="sickest"}', value: 1}

  - name: an outcome that never comes, unlike a late one
    interval: 1m
    input_series:
      - {series: 'stream_fs_outcome_missing{name="sick", target="y"}', values: 1+0x20}
      - {series: 'stream_fs_outcome_missing{name="late", target="y"}', values: 1+0x10 0+0x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="StreamFsOutcomeMissing", name="sick"}', value: 1}

  - name: an old opinion, but only if records have come since
    interval: 1m
    input_series:
      - {series: 'stream_fs_reevaluation_age_seconds{name="sick", target="y", selector="su-msu"}', values: 0+60x240}
      - {series: 'stream_fs_reevaluation_age_seconds{name="sick", target="y", selector="bn-rough"}', values: 1800+0x240}
      - {series: 'stream_fs_records_read_total{name="sick"}', values: 0+100x240}
      - {series: 'stream_fs_reevaluation_age_seconds{name="quiet", target="y", selector="su-msu"}', values: 0+60x240}
      - {series: 'stream_fs_records_read_total{name="quiet"}', values: 100+0x240}
    promql_expr_test:
      - expr: *firing
        eval_time: 4h
        exp_samples:
          - {labels: '{alertname="StreamFsReevaluatorStale", name="sick"}', value: 1}

  - name: a suspected leak, by name
    interval: 1m
    input_series:
      - {series: 'stream_fs_feature_suspected_leak{name="sick", target="died", feature="survival"}', values: 1+0x10}
      - {series: 'stream_fs_feature_suspected_leak{name="sick", target="died", feature="age"}', values: 0+0x10}
    alert_rule_test:
      - alertname: StreamFsSuspectedLeak
        eval_time: 10m
        exp_alerts:
          - exp_labels: {name: sick, target: died, feature: survival, severity: warning}
            exp_annotations:
              summary: survival all but determines sick/died.
              runbook: docs/runbook.md#streamfssuspectedleak

  - name: a set that flaps, unlike one that grows
    interval: 4m
    input_series:
      - {series: 'stream_fs_changes_total{name="sick", target="y"}', values: 1+1x12}
      - {series: 'stream_fs_selected_features{name="sick", target="y"}', values: 5 6 5 6 5 6 5 6 5 6 5 6 5}
      - {series: 'stream_fs_changes_total{name="young", target="y"}', values: 1+1x12}
      - {series: 'stream_fs_selected_features{name="young", target="y"}', values: 0+1x12}
    promql_expr_test:
      - expr: *firing
        eval_time: 48m
        exp_samples:
          - {labels: '{alertname="StreamFsFlapping", name="sick"}', value: 1}
