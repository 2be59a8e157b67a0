# For `promtool test rules`. A series is `stale` once its target is gone.
rule_files: [../../../deploy/alerts.yml]

tests:
  - name: every service runs
    interval: 1m
    input_series:
      - &quote {series: 'cashout_stuck_markets{instance="q1"}', values: "0x20"}
      - &commit {series: 'cashout_outbox_age_seconds{instance="c1"}', values: "0x20"}
      - {series: 'cashout_transfers_refused{instance="n1"}', values: "0x20"}
      - {series: 'cashout_gateway_sockets{instance="g1"}', values: "0x20"}
    alert_rule_test:
      - {eval_time: 20m, alertname: CashoutServiceAbsent, exp_alerts: []}

  - name: commit dies, and its target goes with it
    interval: 1m
    input_series:
      - *quote
      - {series: 'cashout_outbox_age_seconds{instance="c1"}', values: "0x4 stale"}
      - {series: 'up{job="cashout-commit", instance="c1"}', values: "1x4 stale"}
    alert_rule_test:
      - {eval_time: 6m, alertname: CashoutServiceAbsent, exp_alerts: []}
      - {eval_time: 7m, alertname: CashoutServiceDown, exp_alerts: []}
      - eval_time: 7m
        alertname: CashoutServiceAbsent
        exp_alerts:
          - &no_commit
            exp_labels: {severity: page, service: commit}
            exp_annotations:
              summary: No metrics come from commit
              runbook_url: docs/monitoring.md#cashoutserviceabsent

  - name: nothing was ever scraped, and only quote and commit are required
    interval: 1m
    alert_rule_test:
      - eval_time: 2m
        alertname: CashoutServiceAbsent
        exp_alerts:
          - *no_commit
          - exp_labels: {severity: page, service: quote}
            exp_annotations:
              summary: No metrics come from quote
              runbook_url: docs/monitoring.md#cashoutserviceabsent

  - name: the notifier and the gateway ran, and are missed for a day
    interval: 1m
    input_series:
      - {series: cashout_stuck_markets, values: "0x1450"}
      - {series: cashout_outbox_age_seconds, values: "0x1450"}
      - {series: 'cashout_transfers_refused{instance="n1"}', values: "0x4 stale"}
      - {series: 'cashout_gateway_sockets{instance="g1"}', values: "0x4 stale"}
      - {series: 'cashout_gateway_sockets{instance="g2"}', values: "0x4 stale"}
    alert_rule_test:
      - eval_time: 7m
        alertname: CashoutServiceAbsent
        exp_alerts: &no_optional_service
          - exp_labels: {severity: page, service: notifier}
            exp_annotations:
              summary: No metrics come from notifier
              runbook_url: docs/monitoring.md#cashoutserviceabsent
          - exp_labels: {severity: page, service: gateway}
            exp_annotations:
              summary: No metrics come from gateway
              runbook_url: docs/monitoring.md#cashoutserviceabsent
      - {eval_time: 24h, alertname: CashoutServiceAbsent, exp_alerts: *no_optional_service}
      - {eval_time: 24h10m, alertname: CashoutServiceAbsent, exp_alerts: []}

  - name: a replica is replaced by another, a minute later
    interval: 1m
    input_series:
      - *quote
      - *commit
      - {series: 'cashout_gateway_sockets{instance="g1"}', values: "0x4 stale"}
      - {series: 'cashout_gateway_sockets{instance="g2"}', values: "_x6 0x14"}
    alert_rule_test:
      - {eval_time: 5m, alertname: CashoutServiceAbsent, exp_alerts: []}
      - {eval_time: 20m, alertname: CashoutServiceAbsent, exp_alerts: []}

  - name: one replica stops answering, and then the other
    interval: 1m
    input_series:
      - {series: 'up{job="cashout-quote", instance="q1"}', values: "0x10"}
      - {series: 'up{job="cashout-quote", instance="q2"}', values: "1x4 0x5"}
    alert_rule_test:
      - {eval_time: 4m, alertname: CashoutServiceDown, exp_alerts: []}
      - eval_time: 6m
        alertname: CashoutServiceDown
        exp_alerts:
          - exp_labels: {severity: page, job: cashout-quote}
            exp_annotations:
              summary: No replica of cashout-quote answers
              runbook_url: docs/monitoring.md#cashoutservicedown

  - name: one provider's keys fail once, and the other's keep failing
    interval: 1m
    input_series:
      - {series: 'cashout_jwks_fetch_failures_total{provider="staff"}', values: "0 1x20"}
      - {series: 'cashout_jwks_fetch_failures_total{provider="customers"}', values: "0+30x20"}
    alert_rule_test:
      - {eval_time: 4m, alertname: CashoutJwksFetchFailing, exp_alerts: []}
      - eval_time: 12m
        alertname: CashoutJwksFetchFailing
        exp_alerts:
          - exp_labels: {severity: ticket, provider: customers}
            exp_annotations:
              summary: The gateway cannot fetch the keys of provider customers
              runbook_url: docs/monitoring.md#cashoutjwksfetchfailing

  - name: one source is down, one is silent and one is well
    interval: 1m
    input_series:
      - {series: 'cashout_source_up{source="down"}', values: "0x5"}
      - {series: 'cashout_source_up{source="silent"}', values: "1x5"}
      - {series: 'cashout_source_up{source="well"}', values: "1x5"}
      - {series: 'cashout_source_age_seconds{source="silent"}', values: "30+60x5"}
      - {series: 'cashout_source_age_seconds{source="well"}', values: "10x5"}
    alert_rule_test:
      - eval_time: 5m
        alertname: CashoutSourceDown
        exp_alerts:
          - exp_labels: {severity: page, source: down}
            exp_annotations:
              summary: The markets of down give no offers
              runbook_url: docs/monitoring.md#cashoutsourcedown
          - exp_labels: {severity: page, source: silent}
            exp_annotations:
              summary: The markets of silent give no offers
              runbook_url: docs/monitoring.md#cashoutsourcedown
