"""Kafka messages and their envelopes."""
