"""What every service runs on: FastStream, settings, loops, health and telemetry."""
