# Alerts for daemons that are scraped as the job "hdtd". After a change, run
#   promtool test rules alerts.test.yml
# Critical means that results are being lost now; a warning can wait for the morning.
groups:
  - name: hdtd-daemon
    rules:
      - alert: HdtdDown
        expr: up{job="hdtd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: The daemon has stopped or stalled, or the network to it is down.

      # A pod that cannot be scheduled is no target at all, so HdtdDown would never fire.
      - alert: HdtdVanished
        expr: time() - max_over_time(timestamp(up{job="hdtd"})[6h:]) > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is no longer a target"
          description: If it was removed on purpose, silence this. It ends after six hours.

      - alert: HdtdRestarting
        expr: changes(process_start_time_seconds{job="hdtd"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting"
          description: Read its log, and look for a memory limit that is too low.

      - alert: HdtdReloadFailed
        expr: hdtd_config_reload_ok == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not follow its configuration file"
          description: The log says whether the file is wrong, or a change needs a restart.

  - name: hdtd-cameras
    rules:
      - alert: HdtdCameraLost
        expr: hdtd_source_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Camera {{ $labels.camera }} gives no frames"
          description: The live page and `hdtd check` give the reason.

      # Outages that are each too short for HdtdCameraLost.
      - alert: HdtdCameraUnsteady
        expr: increase(hdtd_source_reconnects_total[30m]) > 5 and hdtd_source_up == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} keeps reconnecting"
          description: Look at its network, its power and its limit on clients.

      - alert: HdtdPictureFrozen
        expr: hdtd_source_frozen_seconds > 300 and hdtd_source_up == 1
        labels: {severity: critical}
        annotations:
          summary: "Camera {{ $labels.camera }} repeats one picture"
          description: Frames arrive, but no pixel changes. Restart the camera or its recorder.

      # Twelve hours outlast a quiet night. A busy road can take less, and an office's gate more.
      - alert: HdtdNoReads
        expr: (time() - hdtd_last_read_timestamp_seconds) / 3600 > 12 and hdtd_source_up == 1
        labels: {severity: warning}
        annotations:
          summary: 'Camera {{ $labels.camera }} has read no plate for {{ printf "%.0f" $value }} hours'
          description: It may be dirty, turned, out of focus or unlit. Look at the live page.

      - alert: HdtdFramesDropped
        expr: |
          sum without (reason) (rate(hdtd_frames_dropped_total[5m]))
            / rate(hdtd_frames_captured_total[5m]) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} loses {{ $value | humanizePercentage }} of its frames"
          description: Add workers, or lower the camera's rate or size.

      - alert: HdtdStreamDamaged
        expr: |
          rate(hdtd_source_damaged_frames_total[10m])
            / (rate(hdtd_source_damaged_frames_total[10m]) + rate(hdtd_frames_captured_total[10m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the frames of camera {{ $labels.camera }} are damaged"
          description: Look at its network, or lower its bit rate or the gap between its keyframes.

      - alert: HdtdResultsLate
        expr: histogram_quantile(0.95, rate(hdtd_frame_latency_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Results of camera {{ $labels.camera }} come over a second late"
          description: Its network or its decoding cannot keep up.

  - name: hdtd-workers
    rules:
      - alert: HdtdNoWorkers
        expr: hdtd_workers_ready == 0
        for: 3m # a first start compiles the kernels
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no worker"
          description: Nothing is parsed. The log says why the workers do not start.

      - alert: HdtdWorkersSaturated
        expr: rate(hdtd_workers_busy_seconds_total[5m]) / (hdtd_workers_ready > 0) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The workers of {{ $labels.instance }} are busy {{ $value | humanizePercentage }} of the time"
          description: Add workers, or move cameras to another daemon.

      # The shards of a namespace share their remote workers, so each alone seems to have plenty.
      - alert: HdtdSharedWorkersSaturated
        expr: |
          sum by (namespace) (rate(hdtd_workers_busy_seconds_total{namespace!=""}[5m])) / (
            sum by (namespace) (hdtd_workers_ready - hdtd_workers_remote)
              + (max by (namespace) (hdtd_workers_remote) > 0)
          ) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The workers in {{ $labels.namespace }} cannot keep up"
          description: The autoscaler is at its maximum, lacks its metric, or finds no room for pods.

      - alert: HdtdWorkersCrashing
        expr: increase(hdtd_worker_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "The workers of {{ $labels.instance }} keep dying"
          description: The log says how. Signal 9 usually means too little memory.

      - alert: HdtdCaptureCrashing
        expr: increase(hdtd_capture_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "The process that decodes camera {{ $labels.camera }} keeps dying"
          description: The log says how. Signal 9 usually means too little memory.

      - alert: HdtdWorkersRefused
        expr: increase(hdtd_workers_refused_total[5m]) > 0
        for: 15m # an upgrade mixes versions for a while
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses remote workers"
          description: Give them the daemon's version and models.

  - name: hdtd-events
    rules:
      - alert: HdtdStoreErrors
        expr: increase(hdtd_store_errors_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its store"
          description: Its disk is full, read-only or failing.

      - alert: HdtdEventsUnstored
        expr: increase(hdtd_events_unstored_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} published events that it had not stored"
          description: Without store errors, this means that the disk took over a second.

      - alert: HdtdSinkUnreachable
        expr: rate(hdtd_sink_deliveries_total{outcome="failed"}[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.sink }}"
          description: Vehicle events wait in the store, but access expires, so a gate stays shut.

      - alert: HdtdEventsUndelivered
        expr: hdtd_sink_backlog > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} events wait for {{ $labels.sink }}"
          description: The receiver is down or too slow. They wait for as long as the store keeps them.

      - alert: HdtdEventsAbandoned
        expr: increase(hdtd_sink_deliveries_total{outcome=~"refused|expired"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events for {{ $labels.sink }} were given up as {{ $labels.outcome }}"
          description: They are not tried again. `hdtd events` still finds them.

      - alert: HdtdListBroken
        expr: hdtd_list_ok == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "List {{ $labels.list }} cannot be read"
          description: An older list is in force, so plates that were taken off it still get in.

      - alert: HdtdListProblems
        expr: hdtd_list_problems > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "List {{ $labels.list }} has {{ $value }} rows that are left out or in doubt"
          description: "`hdtd check` names them."

      - alert: HdtdTravelKeyMismatch
        expr: hdtd_travel_key_mismatch == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Link {{ $labels.link }} can match no plates"
          description: Give both sites the same privacy.key_file.
