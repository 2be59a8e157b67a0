# Prometheus alert rules. Scrape each replica's /metrics under a job whose name starts with
# "cashout". Each alert has an entry in docs/monitoring.md.
groups:
  - name: cashout
    rules:
      - alert: CashoutServiceDown
        expr: max by (job) (up{job=~"cashout.*"}) == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "No replica of {{ $labels.job }} answers"}

      # A replica that service discovery has dropped has no `up` series, so each service is known
      # by a metric that only it serves. The notifier and the gateway are optional: they are
      # missed only if they ran within the last day.
      - alert: CashoutServiceAbsent
        expr: >-
          label_replace(absent(cashout_stuck_markets), "service", "quote", "", "")
          or label_replace(absent(cashout_outbox_age_seconds), "service", "commit", "", "")
          or (label_replace(absent(cashout_transfers_refused), "service", "notifier", "", "")
            and on () present_over_time(cashout_transfers_refused[1d]))
          or (label_replace(absent(cashout_gateway_sockets), "service", "gateway", "", "")
            and on () present_over_time(cashout_gateway_sockets[1d]))
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No metrics come from {{ $labels.service }}"}

      - alert: CashoutCheckFailing
        expr: cashout_check_ok == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} fails its check: {{ $labels.check }}"}

      - alert: CashoutConsumerLagging
        expr: >-
          sum by (topic) (cashout_consumer_lag{topic!="bulk"}) > 5000
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $value }} records wait on {{ $labels.topic }}"}

      - alert: CashoutIntakeStale
        expr: max by (check) (cashout_check_ok{check=~".+ intake"}) == 0
        for: 15s
        labels: {severity: page}
        annotations: {summary: "Cashout is off for everyone: {{ $labels.check }} is behind"}

      # The second half of each sees a loss that a replica found before its first scrape.
      - alert: CashoutRecordsExpired
        expr: >-
          increase(cashout_expired_records_total[30m]) > 0
          or (cashout_expired_records_total > 0 unless cashout_expired_records_total offset 30m)
        labels: {severity: page}
        annotations: {summary: "Kafka deleted records on {{ $labels.topic }} before they were read"}

      - alert: CashoutTopicReset
        expr: >-
          increase(cashout_topic_resets_total[30m]) > 0
          or (cashout_topic_resets_total > 0 unless cashout_topic_resets_total offset 30m)
        labels: {severity: page}
        annotations: {summary: "Topic {{ $labels.topic }} was made again or cut short"}

      - alert: CashoutBetSetAside
        expr: max(cashout_bets_set_aside) > 0
        labels: {severity: page}
        annotations: {summary: "Commit cannot decide {{ $value }} bets"}

      - alert: CashoutSettlementWithoutBet
        expr: max(cashout_parked_age_seconds) > 900
        labels: {severity: ticket}
        annotations: {summary: "A settlement or an amendment still waits for its bet"}

      - alert: CashoutHistoryLost
        expr: max(cashout_history_lost) > 0
        labels: {severity: page}
        annotations: {summary: "The store lacks what was published. Run cashout recover"}

      - alert: CashoutCommandsWaiting
        expr: max by (partition) (cashout_gateway_partition_wait_seconds) > 10
        for: 30s
        labels: {severity: page}
        annotations: {summary: "Commands on partition {{ $labels.partition }} are not decided"}

      - alert: CashoutOutboxOld
        expr: max(cashout_outbox_age_seconds) > 10
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Results and events are not leaving the outbox"}

      - alert: CashoutPendingOverdue
        expr: max(cashout_pending_overdue_seconds) > 60
        for: 1m
        labels: {severity: page}
        annotations: {summary: "A cashout is still pending long after its delay"}

      - alert: CashoutLiveFeedSilent
        expr: min(cashout_price_age_seconds{in_play="true", price="newest"}) > 20
        for: 1m
        labels: {severity: page}
        annotations: {summary: "No market in play has a fresh price"}

      - alert: CashoutSourceDown
        expr: >-
          min by (source) (cashout_source_up) == 0
          or min by (source) (cashout_source_age_seconds) > 20
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The markets of {{ $labels.source }} give no offers"}

      - alert: CashoutMarketStuck
        expr: max(cashout_stuck_markets) > 0
        labels: {severity: page}
        annotations: {summary: "The updates of {{ $value }} markets keep losing to a stored sequence"}

      - alert: CashoutControlIgnored
        expr: sum(increase(cashout_ignored_controls_total[10m])) > 0
        labels: {severity: page}
        annotations: {summary: "A control or a policy was rejected"}

      - alert: CashoutDeadLetters
        expr: sum by (topic) (increase(cashout_dead_letters_total[10m])) > 0
        labels: {severity: ticket}
        annotations: {summary: "Invalid records on {{ $labels.topic }}"}

      - alert: CashoutDeadLettersDropped
        expr: sum(increase(cashout_dead_letters_dropped_total[10m])) > 0
        labels: {severity: ticket}
        annotations: {summary: "Invalid records did not reach the dead-letter topic"}

      - alert: CashoutJwksFetchFailing
        expr: sum by (provider) (increase(cashout_jwks_fetch_failures_total[5m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "The gateway cannot fetch the keys of provider {{ $labels.provider }}"}

      - alert: CashoutWebhooksLate
        expr: max(cashout_webhook_overdue_seconds) > 300
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "Webhooks are sent later than they are due"}

      - alert: CashoutWebhooksGivenUp
        expr: max(cashout_webhooks_given_up) > 0
        labels: {severity: ticket}
        annotations: {summary: "{{ $value }} webhooks have run out of tries"}

      - alert: CashoutTransferRefused
        expr: max(cashout_transfers_refused) > 0
        labels: {severity: page}
        annotations: {summary: "The wallet has refused {{ $value }} transfers"}

      - alert: CashoutTransferNotMade
        expr: max(cashout_ledger_queue_age_seconds) > 120
        for: 1m
        labels: {severity: page}
        annotations: {summary: "A ledger entry is still waiting for its wallet transfer"}

      - alert: CashoutTransferUnconfirmed
        expr: max(cashout_transfer_age_seconds) > 120
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Money that is owed has not reached the wallet"}

      - alert: CashoutWalletDiffers
        expr: max(cashout_wallet_differences) > 0
        labels: {severity: page}
        annotations: {summary: "The wallet disagrees about {{ $value }} transfers"}
