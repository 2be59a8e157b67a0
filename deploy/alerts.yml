# Prometheus alert rules. Scrape each replica's /metrics under a job whose name starts with
# "cashout". docs/monitoring.md has each alert's steps, and says which alerts page.
# `cashout print alerts.yml --docs-url URL` and the Helm chart make each link a whole URL.
groups:
  - name: cashout
    rules:
      - alert: CashoutServiceDown
        expr: max by (job) (up{job=~"cashout.*"}) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "No replica of {{ $labels.job }} answers"
          runbook_url: "docs/monitoring.md#cashoutservicedown"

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
        annotations:
          summary: "No metrics come from {{ $labels.service }}"
          runbook_url: "docs/monitoring.md#cashoutserviceabsent"

      # These checks stand between a customer and their money. Other replicas can cover for one that
      # fails, but not for the partitions that it is reading.
      - alert: CashoutServiceNotReady
        expr: >-
          max by (job, check) (cashout_check_ok{
            check=~"database|commands topic|quote-requests topic|relay|due cashouts|wallet|wallet start|answers|publish|signing keys"
          }) == 0
          or min by (job, check) (cashout_check_ok{
            check=~"commands|commands partitions|quote-requests|quote-requests partitions"
          }) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.job }} cannot serve customers: {{ $labels.check }}"
          runbook_url: "docs/monitoring.md#cashoutservicenotready"

      - alert: CashoutCheckFailing
        expr: cashout_check_ok == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} fails its check: {{ $labels.check }}"
          runbook_url: "docs/monitoring.md#cashoutcheckfailing"

      - alert: CashoutConsumerLagging
        expr: sum by (topic) (cashout_consumer_lag{topic=~"commands|quote-requests"}) > 5000
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} records wait on {{ $labels.topic }}"
          runbook_url: "docs/monitoring.md#cashoutconsumerlagging"

      - alert: CashoutBacklog
        expr: sum by (topic) (cashout_consumer_lag{topic!~"commands|quote-requests|bulk"}) > 5000
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} records wait on {{ $labels.topic }}"
          runbook_url: "docs/monitoring.md#cashoutbacklog"

      - alert: CashoutTransactionOpen
        expr: max(cashout_oldest_snapshot_age) > 10000
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "A transaction has stayed open in PostgreSQL while {{ $value }} others ran"
          runbook_url: "docs/monitoring.md#cashouttransactionopen"

      - alert: CashoutIntakeStale
        expr: max by (check) (cashout_check_ok{check=~".+ intake"}) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Cashout is off for everyone: {{ $labels.check }} is behind"
          runbook_url: "docs/monitoring.md#cashoutintakestale"

      # The second half of each sees a loss that a replica found before its first scrape.
      - alert: CashoutRecordsExpired
        expr: >-
          increase(cashout_expired_records_total[30m]) > 0
          or (cashout_expired_records_total > 0 unless cashout_expired_records_total offset 30m)
        labels: {severity: ticket}
        annotations:
          summary: "Kafka deleted records on {{ $labels.topic }} before they were read"
          runbook_url: "docs/monitoring.md#cashoutrecordsexpired"

      - alert: CashoutTopicReset
        expr: >-
          increase(cashout_topic_resets_total[30m]) > 0
          or (cashout_topic_resets_total > 0 unless cashout_topic_resets_total offset 30m)
        labels: {severity: page}
        annotations:
          summary: "Topic {{ $labels.topic }} was made again or cut short"
          runbook_url: "docs/monitoring.md#cashouttopicreset"

      - alert: CashoutBetSetAside
        expr: max(cashout_bets_set_aside) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Commit cannot decide {{ $value }} bets"
          runbook_url: "docs/monitoring.md#cashoutbetsetaside"

      - alert: CashoutManyBetsSetAside
        expr: max(cashout_bets_set_aside) - max(cashout_bets_set_aside offset 1h) >= 20
        labels: {severity: page}
        annotations:
          summary: "Commit has set aside {{ $value }} bets in an hour"
          runbook_url: "docs/monitoring.md#cashoutmanybetssetaside"

      - alert: CashoutSettlementWithoutBet
        expr: max(cashout_parked_age_seconds) > 900
        labels: {severity: ticket}
        annotations:
          summary: "A settlement or an amendment still waits for its bet"
          runbook_url: "docs/monitoring.md#cashoutsettlementwithoutbet"

      - alert: CashoutSettlementOverdue
        expr: max(cashout_unsettled_age_seconds) > 3600
        labels: {severity: ticket}
        annotations:
          summary: "A bet that is decided has waited over an hour for its settlement"
          runbook_url: "docs/monitoring.md#cashoutsettlementoverdue"

      - alert: CashoutHistoryLost
        expr: max(cashout_history_lost) > 0
        labels: {severity: page}
        annotations:
          summary: "The store lacks what was published. Run cashout recover"
          runbook_url: "docs/monitoring.md#cashouthistorylost"

      - alert: CashoutCommandsWaiting
        expr: max by (partition) (cashout_gateway_partition_wait_seconds) > 10
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Commands on partition {{ $labels.partition }} are not decided"
          runbook_url: "docs/monitoring.md#cashoutcommandswaiting"

      - alert: CashoutOutboxOld
        expr: max(cashout_outbox_age_seconds) > 10
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Results and events are not leaving the outbox"
          runbook_url: "docs/monitoring.md#cashoutoutboxold"

      - alert: CashoutPendingOverdue
        expr: max(cashout_pending_overdue_seconds) > 60
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "A cashout is still pending long after its delay"
          runbook_url: "docs/monitoring.md#cashoutpendingoverdue"

      - alert: CashoutLiveFeedSilent
        expr: min(cashout_price_age_seconds{in_play="true", price="newest"}) > 20
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "No market in play has a fresh price"
          runbook_url: "docs/monitoring.md#cashoutlivefeedsilent"

      - alert: CashoutSourceDown
        expr: >-
          min by (source) (cashout_source_up) == 0
          or min by (source) (cashout_source_age_seconds) > 20
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "The markets of {{ $labels.source }} give no offers"
          runbook_url: "docs/monitoring.md#cashoutsourcedown"

      - alert: CashoutMarketStuck
        expr: max(cashout_stuck_markets) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The updates of {{ $value }} markets keep losing to a stored sequence"
          runbook_url: "docs/monitoring.md#cashoutmarketstuck"

      - alert: CashoutControlIgnored
        expr: sum(increase(cashout_ignored_controls_total[10m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "A control or a policy was rejected"
          runbook_url: "docs/monitoring.md#cashoutcontrolignored"

      - alert: CashoutDeadLetters
        expr: sum by (topic) (increase(cashout_dead_letters_total[10m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Invalid records on {{ $labels.topic }}"
          runbook_url: "docs/monitoring.md#cashoutdeadletters"

      - alert: CashoutDeadLettersDropped
        expr: sum(increase(cashout_dead_letters_dropped_total[10m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Invalid records did not reach the dead-letter topic"
          runbook_url: "docs/monitoring.md#cashoutdeadlettersdropped"

      - alert: CashoutJwksFetchFailing
        expr: sum by (provider) (increase(cashout_jwks_fetch_failures_total[5m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The gateway cannot fetch the keys of provider {{ $labels.provider }}"
          runbook_url: "docs/monitoring.md#cashoutjwksfetchfailing"

      - alert: CashoutWebhooksLate
        expr: max(cashout_webhook_overdue_seconds) > 300
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Webhooks are sent later than they are due"
          runbook_url: "docs/monitoring.md#cashoutwebhookslate"

      - alert: CashoutWebhooksGivenUp
        expr: max(cashout_webhooks_given_up) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} webhooks have run out of tries"
          runbook_url: "docs/monitoring.md#cashoutwebhooksgivenup"

      - alert: CashoutTransferRefused
        expr: max(cashout_transfers_refused) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The wallet has refused {{ $value }} transfers"
          runbook_url: "docs/monitoring.md#cashouttransferrefused"

      - alert: CashoutTransferNotMade
        expr: max(cashout_ledger_queue_age_seconds) > 120
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "A ledger entry is still waiting for its wallet transfer"
          runbook_url: "docs/monitoring.md#cashouttransfernotmade"

      - alert: CashoutTransferUnconfirmed
        expr: max(cashout_transfer_age_seconds) > 120
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "Money that is owed has not reached the wallet"
          runbook_url: "docs/monitoring.md#cashouttransferunconfirmed"

      - alert: CashoutWalletDown
        expr: >-
          max(cashout_transfer_age_seconds) > 120
          and sum(increase(cashout_transfer_tries_total{state="unknown"}[5m])) > 0
          unless sum(increase(cashout_transfer_tries_total{state="confirmed"}[2m])) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The wallet gives no clear answer, and confirms no transfer"
          runbook_url: "docs/monitoring.md#cashoutwalletdown"

      - alert: CashoutWalletDiffers
        expr: max(cashout_wallet_differences) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The wallet disagrees about {{ $value }} transfers"
          runbook_url: "docs/monitoring.md#cashoutwalletdiffers"

      - alert: CashoutManyTransfersWrong
        expr: >-
          max(cashout_transfers_refused) - max(cashout_transfers_refused offset 1h) >= 20
          or max(cashout_wallet_differences) - max(cashout_wallet_differences offset 1h) >= 20
        labels: {severity: page}
        annotations:
          summary: "The wallet has refused or lost {{ $value }} transfers in an hour"
          runbook_url: "docs/monitoring.md#cashoutmanytransferswrong"

  - name: cashout-money
    rules:
      # A counter first appears with a payment already in it, which `increase` would miss. So one
      # that was created within the window counts in full.
      - record: currency:cashout_paid:increase5m
        expr: >-
          sum by (currency) (
            (cashout_paid_total{kind=~"cashout|step"} and time() - cashout_paid_created < 300)
            or increase(cashout_paid_total{kind=~"cashout|step"}[5m])
          )

      - record: currency:cashout_payments:increase5m
        expr: >-
          sum by (currency) (
            (cashout_payments_total{kind=~"cashout|step"} and time() - cashout_payments_created < 300)
            or increase(cashout_payments_total{kind=~"cashout|step"}[5m])
          )

      # The factor is larger until a week, and so a Saturday, has been seen.
      - record: cashout:spike_factor
        expr: >-
          3 * group(present_over_time(currency:cashout_paid:increase5m[1d] offset 7d))
          or 10 * group(present_over_time(currency:cashout_paid:increase5m[8d] offset 1h))

      # The peak leaves out the highest 11 minutes in 8 days, so one large bet does not raise it.
      - record: currency:cashout_paid:spike5m
        expr: >-
          currency:cashout_paid:increase5m > 0 and on () cashout:spike_factor
          unless currency:cashout_paid:increase5m <= scalar(cashout:spike_factor)
            * quantile_over_time(0.999, currency:cashout_paid:increase5m[8d] offset 30m)

      # One large bet is no spike. The number of cashouts must have jumped too, or the money must
      # have been high in an earlier window as well.
      - alert: CashoutPayoutSpike
        expr: >-
          currency:cashout_paid:spike5m and currency:cashout_payments:increase5m >= 20
          and (
            currency:cashout_paid:spike5m offset 6m
            or (
              currency:cashout_payments:increase5m
              unless currency:cashout_payments:increase5m <= scalar(cashout:spike_factor)
                * quantile_over_time(0.999, currency:cashout_payments:increase5m[8d] offset 30m)
            )
          )
        labels: {severity: page}
        annotations:
          summary: "Cashouts paid {{ $value | humanize }} {{ $labels.currency }} in 5 minutes, far more than usual"
          runbook_url: "docs/monitoring.md#cashoutpayoutspike"
