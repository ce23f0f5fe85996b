"""Kafka clients: following topics, publishing and subscribing."""
