# Values for prometheus-adapter's Helm chart, to which you add your Prometheus's address.
# hdtd_workers_wanted is how many workers the load would keep 70% busy, less the shards' own.
rules:
  external:
    - seriesQuery: hdtd_workers_busy_seconds_total{namespace!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
      name: {as: hdtd_workers_wanted}
      metricsQuery: >-
        clamp_min(
          sum(rate(<<.Series>>{<<.LabelMatchers>>}[2m])) / 0.7
          - sum(hdtd_workers_ready{<<.LabelMatchers>>} - hdtd_workers_remote{<<.LabelMatchers>>}),
          0
        )
