# Each alert has an entry in docs/runbook.md. The label `job` is the service.
groups:
  - name: symptoms
    rules:
      - alert: OrdersStuck
        expr: max(sagashop_orders_unsettled_age_seconds{settlement="pending"}) > 15
        annotations:
          summary: The oldest unsettled order is {{ $value | humanizeDuration }} old
          runbook: docs/runbook.md#ordersstuck

      - alert: OrdersRefused
        expr: sum(increase(sagashop_orders_refused_total[15s])) > 0
        annotations:
          summary: New orders get a 503, because too many are unsettled
          runbook: docs/runbook.md#ordersrefused

  - name: causes
    rules:
      - alert: ServiceDown
        # A stopped container also leaves the DNS, and with it the list of targets.
        expr: max by (job) (max_over_time(up[1h])) unless max by (job) (up == 1)
        for: 6s
        annotations:
          summary: No replica of {{ $labels.job }} answers
          runbook: docs/runbook.md#servicedown

      - alert: QueueNotConsumed
        expr: max by (job) (sagabus_queue_consumers) == 0
        for: 6s
        annotations:
          summary: Nobody takes messages from the {{ $labels.job }} queue
          runbook: docs/runbook.md#queuenotconsumed

      - alert: OutboxStuck
        expr: max by (job) (sagabus_outbox_age_seconds) > 10
        annotations:
          summary: "{{ $labels.job }} cannot get its messages to RabbitMQ"
          runbook: docs/runbook.md#outboxstuck

      - alert: RowLocked
        expr: sum by (job) (increase(sagabus_setbacks_total{reason="lock_timeout"}[15s])) > 0
        for: 4s
        annotations:
          summary: The transactions of {{ $labels.job }} time out on a database lock
          runbook: docs/runbook.md#rowlocked

      - alert: ProviderSlow
        expr: histogram_quantile(0.5, sum by (le) (rate(sagashop_provider_call_seconds_bucket[15s]))) > 0.5
        for: 6s
        annotations:
          summary: The median call to the provider takes about {{ $value | humanizeDuration }}
          runbook: docs/runbook.md#providerslow

      - alert: ProviderFailing
        expr: >-
          sum(rate(sagashop_provider_call_seconds_count{result="unavailable"}[15s]))
          / sum(rate(sagashop_provider_call_seconds_count[15s])) > 0.1
        for: 6s
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to the provider fail"
          runbook: docs/runbook.md#providerfailing

      - alert: MessagesParked
        expr: max by (job) (sagabus_parked) > 0
        annotations:
          summary: "{{ $value }} failed messages in {{ $labels.job }} wait for an operator"
          runbook: docs/runbook.md#messagesparked
