"""A worker's four Kafka clients. Each is used by one thread, and heals by itself."""
