# For a Prometheus in the cluster. It finds the shards by DNS, so it needs no rights, and a shard's
# `instance` is its name, which outlasts its address.
scrape_configs:
  - job_name: hdtd
    scrape_interval: 15s
    dns_sd_configs:
      - names: [_http._tcp.hdtd.hdtd.svc.cluster.local]
    relabel_configs:
      - {target_label: namespace, replacement: hdtd}
