//! Postgres, RabbitMQ and Jaeger as child processes, for `sagashop up` and for tests.
