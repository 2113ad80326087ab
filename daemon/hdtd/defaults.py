"""The default addresses. They stand apart so that `--help` need not load the configuration."""

PUBLISH_BIND = "tcp://127.0.0.1:5556"
HTTP_BIND = "127.0.0.1:9556"
