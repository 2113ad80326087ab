# hdtd with Prometheus and Grafana. Name your cameras in config/hdtd.toml, and then, in this folder:
#   docker compose up --detach
# Docker's published ports pass most firewalls, so they are on loopback. HDTD_ADDRESS=0.0.0.0 opens
# the daemon's, which ask for a token or a key.
name: hdtd

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # rotated, unlike the default

services:
  hdtd:
    <<: *confined
    image: hdtd:0.1.0
    pull_policy: build # never take an image of that name from a registry
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [run, /etc/hdtd/hdtd.toml]
    env_file: [{path: secrets.env, format: raw, required: false}] # raw keeps a password's $ and #
    ports:
      - ${HDTD_ADDRESS:-127.0.0.1}:9556:9556
      - ${HDTD_ADDRESS:-127.0.0.1}:5556:5556
    volumes:
      - ./config:/etc/hdtd:ro # the folder, since a mounted file misses an editor's changes
      - hdtd:/data
    # For a webcam, with the number that `getent group video` prints:
    # devices: [/dev/video0]
    # group_add: ["44"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --storage.tsdb.retention.size=2GB
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      # No account exists, so there is no default password. Anyone on this machine may look.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/hdtd.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/hdtd.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/hdtd.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/hdtd.json:ro
      - grafana:/var/lib/grafana

volumes:
  hdtd:
  prometheus:
  grafana:
