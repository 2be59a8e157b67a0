-- A role for each service, which writes only that service's tables, and one for the operator.
-- Run it as the tables' owner after every `cashout migrate`. It is one transaction, so the services
-- can keep running. docs/postgresql.md says how to log in under the roles.

BEGIN;

DO $$
DECLARE
    role text;
BEGIN
    FOREACH role IN ARRAY ARRAY[
        'cashout_quote', 'cashout_commit', 'cashout_notifier', 'cashout_gateway', 'cashout_feed',
        'cashout_operator'
    ] LOOP
        IF to_regrole(role) IS NULL THEN
            BEGIN
                EXECUTE format('CREATE ROLE %I', role);
            EXCEPTION WHEN duplicate_object OR unique_violation THEN
                NULL;  -- Roles belong to the whole server, and another database has just made it.
            END;
        END IF;
        EXECUTE format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), role);
        EXECUTE format('GRANT USAGE ON SCHEMA %I TO %I', current_schema(), role);
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA %I FROM %I', current_schema(), role);
    END LOOP;

    EXECUTE format('GRANT SELECT ON ALL TABLES IN SCHEMA %I TO cashout_operator', current_schema());

    -- The ledger's trigger fills the notifier's queue. It runs as its owner, so that commit needs
    -- no right to the queue. With pg_temp last, a temporary table cannot take the queue's place.
    EXECUTE format(
        'ALTER FUNCTION queue_ledger_entries() SECURITY DEFINER SET search_path = %I, pg_temp',
        current_schema());
END $$;

REVOKE ALL ON FUNCTION queue_ledger_entries() FROM PUBLIC;

-- Every service reads the views. The gateway needs nothing more.
GRANT SELECT ON
    cashout_schema_version, attempt_view, awaiting_transfer_view, bet_view, control_view,
    event_view, history_view, intake_view, ledger_view, market_view, off_until_view, offer_view,
    operation_view, order_view, outbox_view, policy_history_view, policy_view,
    published_offset_view, recovery_view, set_aside_view, transfer_view,
    control_history_view, deferred_update_view, ledger_queue_view, offer_change_view, source_view,
    unconfirmed_transfer_view, hold_view, order_hold_view, reversal_request_view, unpublished_view
TO cashout_quote, cashout_commit, cashout_notifier, cashout_gateway, cashout_feed;

GRANT SELECT, INSERT ON control_history, market_resets, policy_history TO cashout_quote;
GRANT USAGE ON SEQUENCE control_history_number_seq TO cashout_quote;
GRANT SELECT, INSERT, DELETE ON deferred_updates, offer_changes TO cashout_quote;
GRANT SELECT, INSERT, UPDATE ON holds, policies, sources TO cashout_quote;
GRANT SELECT, INSERT, UPDATE, DELETE ON markets, quote_offsets TO cashout_quote;

GRANT SELECT, INSERT ON bet_events, bet_partitions, ledger TO cashout_commit;
GRANT SELECT, INSERT, UPDATE ON bets, operations, orders, pinned_partitions TO cashout_commit;
GRANT SELECT, INSERT, DELETE ON
    attempts, held_commands, order_triggers, ready_timers, refusals, waiting_repeats
TO cashout_commit;
GRANT SELECT, INSERT, UPDATE, DELETE ON
    commit_offsets, outbox, outbox_watermark, published_offsets, set_aside_bets
TO cashout_commit;
GRANT SELECT ON SEQUENCE outbox_id_seq TO cashout_commit;  -- The relay reads the last id.

GRANT SELECT, INSERT, UPDATE ON transfers, wallet_start, webhook_pauses TO cashout_notifier;
GRANT SELECT, INSERT, UPDATE, DELETE ON
    deliveries, ledger_queue, notifier_offsets, offers
TO cashout_notifier;

GRANT SELECT, INSERT, UPDATE, DELETE ON feed_leases, feed_notes TO cashout_feed;

-- For `cashout redrive`. A transfer's amount and account stay closed.
GRANT INSERT ON redriven TO cashout_operator;
GRANT DELETE ON webhook_pauses TO cashout_operator;
GRANT UPDATE ON deliveries TO cashout_operator;
GRANT UPDATE (state, tries, next_try_at, ended_at, unannounced, difference) ON transfers
TO cashout_operator;

COMMIT;
