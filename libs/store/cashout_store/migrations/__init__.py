"""Alembic migrations. Each expands first; what it outdates is dropped a release later."""
