"""HTTP: probes and metrics, the JSON API, server-sent events, and the live page."""
