"""Real Kafka, Prometheus, Alertmanager and driftwatch processes on loopback. install.sh fetches them."""
