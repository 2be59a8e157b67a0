"""What every service runs on: settings, loops, Kafka, health and telemetry."""
