# docs/runbook.md says what to do about each alert.
groups:
  - name: stream-fs
    rules:
      - alert: StreamFsDown
        expr: up{job="stream-fs"} == 0 or absent(up{job="stream-fs"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "stream-fs does not answer."
          runbook: docs/runbook.md#streamfsdown

      - alert: StreamFsStalled
        expr: >-
          sum without (topic) (stream_fs_lag_messages) > 0
          and changes(stream_fs_last_batch_timestamp_seconds[5m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} has messages waiting and stores no batch."
          runbook: docs/runbook.md#streamfsstalled

      - alert: StreamFsSilent
        expr: time() - stream_fs_last_batch_timestamp_seconds > 6 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has had no record for six hours."
          runbook: docs/runbook.md#streamfssilent

      - alert: StreamFsFallingBehind
        expr: stream_fs_lag_messages > 100000 and deriv(stream_fs_lag_messages[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} reads {{ $labels.topic }} more slowly than it fills."
          runbook: docs/runbook.md#streamfsfallingbehind

      - alert: StreamFsBrokerUnreachable
        expr: stream_fs_broker_reachable == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} is waiting for Kafka."
          runbook: docs/runbook.md#streamfsbrokerunreachable

      - alert: StreamFsRegistryUnreachable
        expr: stream_fs_registry_reachable == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} is waiting for the schema registry."
          runbook: docs/runbook.md#streamfsregistryunreachable

      - alert: StreamFsPublishFailing
        expr: stream_fs_outbox_messages > 0 and increase(stream_fs_publish_failures_total[10m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} cannot publish, so subscribers may hold an old set."
          runbook: docs/runbook.md#streamfspublishfailing

      - alert: StreamFsRejects
        expr: >-
          sum without (fate) (rate(stream_fs_records_total{fate="rejected"}[15m]))
          > 0.01 * rate(stream_fs_records_read_total[15m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} rejects more than one message for every hundred records."
          runbook: docs/runbook.md#streamfsrejects

      - alert: StreamFsOutcomeMissing
        expr: stream_fs_outcome_missing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No record of {{ $labels.name }} has the field {{ $labels.target }}."
          runbook: docs/runbook.md#streamfsoutcomemissing

      - alert: StreamFsReevaluatorStale
        expr: >-
          stream_fs_reevaluation_age_seconds > 3 * 3600
          and ignoring (target, selector) increase(stream_fs_records_read_total[3h]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.selector }} has given no opinion on {{ $labels.name }}/{{ $labels.target }} for three hours."
          runbook: docs/runbook.md#streamfsreevaluatorstale

      - alert: StreamFsSuspectedLeak
        expr: stream_fs_feature_suspected_leak == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.feature }} all but determines {{ $labels.name }}/{{ $labels.target }}."
          runbook: docs/runbook.md#streamfssuspectedleak

      - alert: StreamFsFlapping
        # A young set grows by one change after another, which is not flapping.
        expr: increase(stream_fs_changes_total[1h]) - abs(delta(stream_fs_selected_features[1h])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The set of {{ $labels.name }}/{{ $labels.target }} keeps changing."
          runbook: docs/runbook.md#streamfsflapping
