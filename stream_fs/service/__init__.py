"""The loop, Kafka in and out, the re-evaluation schedule and the metrics."""
