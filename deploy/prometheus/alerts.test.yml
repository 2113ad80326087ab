# promtool test rules alerts.test.yml
# Each group has faults beside harmless cases that look like them, and lists all that may fire.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: daemons
    interval: 1m
    input_series:
      - {series: 'up{job="hdtd", case="stopped"}', values: 1x20 0x20}
      - {series: 'up{job="hdtd", case="restarted"}', values: 1x28 0 0 1x10}
      - {series: 'up{job="hdtd", case="unscheduled"}', values: 1x15 stale}
      - {series: 'up{job="other", case="not ours"}', values: 0x40}
      - {series: 'process_start_time_seconds{job="hdtd", case="crashing"}', values: 1x9 2x4 3x4 4x20}
      - {series: 'process_start_time_seconds{job="hdtd", case="upgraded"}', values: 1x20 2x20}
      - {series: 'hdtd_config_reload_ok{case="bad file"}', values: 1x20 0x20}
      - {series: 'hdtd_config_reload_ok{case="mended"}', values: 0x20 1x20}
    promql_expr_test:
      - eval_time: 30m
        expr: &firing count by (alertname, case) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="HdtdDown", case="stopped"}'}
          - {value: 1, labels: '{alertname="HdtdVanished", case="unscheduled"}'}
          - {value: 1, labels: '{alertname="HdtdRestarting", case="crashing"}'}
          - {value: 1, labels: '{alertname="HdtdReloadFailed", case="bad file"}'}

  - name: a lost camera raises one alert, whatever follows from its loss
    interval: 1m
    input_series:
      - {series: 'hdtd_source_up{case="lost"}', values: 0x800}
      - {series: 'hdtd_source_reconnects_total{case="lost"}', values: 0+6x800}
      - {series: 'hdtd_source_frozen_seconds{case="lost"}', values: 0+60x800}
      - {series: 'hdtd_last_read_timestamp_seconds{case="lost"}', values: 0x800}
      - {series: 'hdtd_frames_captured_total{case="lost"}', values: 0x800}
      - {series: 'hdtd_frames_dropped_total{case="lost", reason="overload"}', values: 0x800}
    promql_expr_test:
      - eval_time: 13h
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="HdtdCameraLost", case="lost"}'}

  - name: cameras that seem well
    interval: 1m
    input_series:
      - {series: 'hdtd_source_up{case="frozen"}', values: 1x800}
      - {series: 'hdtd_source_frozen_seconds{case="frozen"}', values: 0x770 0+60x30}
      - {series: 'hdtd_source_up{case="still scene"}', values: 1x800}
      - {series: 'hdtd_source_frozen_seconds{case="still scene"}', values: 20x800}
      - {series: 'hdtd_source_up{case="dirty", camera="gate"}', values: 1x800}
      - {series: 'hdtd_last_read_timestamp_seconds{case="dirty", camera="gate"}', values: 0x800}
      - {series: 'hdtd_source_up{case="quiet night"}', values: 1x800}
      - {series: 'hdtd_last_read_timestamp_seconds{case="quiet night"}', values: 14400x800}
      - {series: 'hdtd_source_up{case="flapping"}', values: 1x800}
      - {series: 'hdtd_source_reconnects_total{case="flapping"}', values: 0+1x800}
      - {series: 'hdtd_source_up{case="rebooted"}', values: 1x758 0 1x40}
      - {series: 'hdtd_source_reconnects_total{case="rebooted"}', values: 0x758 12x40}
    promql_expr_test:
      - eval_time: 13h
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="HdtdPictureFrozen", case="frozen"}'}
          - {value: 1, labels: '{alertname="HdtdNoReads", case="dirty"}'}
          - {value: 1, labels: '{alertname="HdtdCameraUnsteady", case="flapping"}'}
    alert_rule_test:
      - eval_time: 13h
        alertname: HdtdNoReads
        exp_alerts:
          - exp_labels: {case: dirty, camera: gate, severity: warning}
            exp_annotations:
              summary: Camera gate has read no plate for 13 hours
              description: It may be dirty, turned, out of focus or unlit. Look at the live page.

  - name: load
    interval: 1m
    input_series:
      - {series: 'hdtd_frames_captured_total{case="overloaded"}', values: 0+1000x30}
      - {series: 'hdtd_frames_dropped_total{case="overloaded", reason="overload"}', values: 0+150x30}
      - {series: 'hdtd_frames_dropped_total{case="overloaded", reason="worker_died"}', values: 0+100x30}
      - {series: 'hdtd_frames_captured_total{case="a few"}', values: 0+1000x30}
      - {series: 'hdtd_frames_dropped_total{case="a few", reason="overload"}', values: 0+50x30}
      - {series: 'hdtd_source_damaged_frames_total{case="a few"}', values: 0+10x30}
      - {series: 'hdtd_frames_captured_total{case="bad cable"}', values: 0+800x30}
      - {series: 'hdtd_source_damaged_frames_total{case="bad cable"}', values: 0+200x30}
      - {series: 'hdtd_frame_latency_seconds_bucket{case="lagging", le="1.0"}', values: 0+800x30}
      - {series: 'hdtd_frame_latency_seconds_bucket{case="lagging", le="5.0"}', values: 0+800x30}
      - {series: 'hdtd_frame_latency_seconds_bucket{case="lagging", le="+Inf"}', values: 0+1000x30}
      - {series: 'hdtd_frame_latency_seconds_bucket{case="a few", le="1.0"}', values: 0+990x30}
      - {series: 'hdtd_frame_latency_seconds_bucket{case="a few", le="5.0"}', values: 0+990x30}
      - {series: 'hdtd_frame_latency_seconds_bucket{case="a few", le="+Inf"}', values: 0+1000x30}
      - {series: 'hdtd_workers_ready{case="full"}', values: 2x30}
      - {series: 'hdtd_workers_busy_seconds_total{case="full"}', values: 0+117x30}
      - {series: 'hdtd_workers_ready{case="half full"}', values: 4x30}
      - {series: 'hdtd_workers_busy_seconds_total{case="half full"}', values: 0+117x30}
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="HdtdFramesDropped", case="overloaded"}'}
          - {value: 1, labels: '{alertname="HdtdStreamDamaged", case="bad cable"}'}
          - {value: 1, labels: '{alertname="HdtdResultsLate", case="lagging"}'}
          - {value: 1, labels: '{alertname="HdtdWorkersSaturated", case="full"}'}

  - name: two shards, with a worker each and two between them
    interval: 1m
    input_series:
      - {series: 'hdtd_workers_ready{namespace="n", instance="a"}', values: 3x60}
      - {series: 'hdtd_workers_ready{namespace="n", instance="b"}', values: 3x60}
      - {series: 'hdtd_workers_remote{namespace="n", instance="a"}', values: 2x60}
      - {series: 'hdtd_workers_remote{namespace="n", instance="b"}', values: 2x60}
      - {series: 'hdtd_workers_busy_seconds_total{namespace="n", instance="a"}', values: 0+120x60}
      - {series: 'hdtd_workers_busy_seconds_total{namespace="n", instance="b"}', values: 0+60x29 1800+115x30}
    promql_expr_test:
      - {eval_time: 30m, expr: *firing, exp_samples: []}
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="HdtdSharedWorkersSaturated"}'}

  - name: processes
    interval: 1m
    input_series:
      - {series: 'hdtd_workers_ready{case="none"}', values: 0x30}
      - {series: 'hdtd_workers_ready{case="compiling"}', values: _x29 0 0}
      - {series: 'hdtd_worker_restarts_total{case="often"}', values: 0+1x30}
      - {series: 'hdtd_worker_restarts_total{case="once"}', values: 0x25 1x5}
      - {series: 'hdtd_capture_restarts_total{case="often"}', values: 0+1x30}
      - {series: 'hdtd_capture_restarts_total{case="once"}', values: 0x25 1x5}
      - {series: 'hdtd_workers_refused_total{case="old version"}', values: 0+3x30}
      - {series: 'hdtd_workers_refused_total{case="upgrade"}', values: 0x22 0+3x8}
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="HdtdNoWorkers", case="none"}'}
          - {value: 1, labels: '{alertname="HdtdWorkersCrashing", case="often"}'}
          - {value: 1, labels: '{alertname="HdtdCaptureCrashing", case="often"}'}
          - {value: 1, labels: '{alertname="HdtdWorkersRefused", case="old version"}'}

  - name: events
    interval: 1m
    input_series:
      - {series: 'hdtd_store_errors_total{case="full disk"}', values: 0x25 1x5}
      - {series: 'hdtd_store_errors_total{case="long ago"}', values: 0x5 9x25}
      - {series: 'hdtd_events_unstored_total{case="slow disk"}', values: 0x25 1x5}
      - {series: 'hdtd_sink_deliveries_total{case="down", outcome="failed"}', values: 0+12x30}
      - {series: 'hdtd_sink_backlog{case="down"}', values: 0+1x30}
      - {series: 'hdtd_sink_deliveries_total{case="blip", outcome="failed"}', values: 0x28 3 3}
      - {series: 'hdtd_sink_deliveries_total{case="blip", outcome="delivered"}', values: 0+9x30}
      - {series: 'hdtd_sink_backlog{case="blip"}', values: 0x28 4 1}
      - {series: 'hdtd_sink_deliveries_total{case="refused", outcome="refused"}', values: 0x25 1x5}
      - {series: 'hdtd_sink_deliveries_total{case="expired", outcome="expired"}', values: 0x25 1x5}
      - {series: 'hdtd_list_ok{case="broken"}', values: 1x20 0x10}
      - {series: 'hdtd_list_ok{case="being saved"}', values: 1x29 0}
      - {series: 'hdtd_list_problems{case="bad row"}', values: 1x30}
      - {series: 'hdtd_list_problems{case="clean"}', values: 0x30}
      - {series: 'hdtd_travel_key_mismatch{case="two keys"}', values: 1x30}
      - {series: 'hdtd_travel_key_mismatch{case="one key"}', values: 0x30}
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="HdtdStoreErrors", case="full disk"}'}
          - {value: 1, labels: '{alertname="HdtdEventsUnstored", case="slow disk"}'}
          - {value: 1, labels: '{alertname="HdtdSinkUnreachable", case="down"}'}
          - {value: 1, labels: '{alertname="HdtdEventsUndelivered", case="down"}'}
          - {value: 1, labels: '{alertname="HdtdEventsAbandoned", case="refused"}'}
          - {value: 1, labels: '{alertname="HdtdEventsAbandoned", case="expired"}'}
          - {value: 1, labels: '{alertname="HdtdListBroken", case="broken"}'}
          - {value: 1, labels: '{alertname="HdtdListProblems", case="bad row"}'}
          - {value: 1, labels: '{alertname="HdtdTravelKeyMismatch", case="two keys"}'}
