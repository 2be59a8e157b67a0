import 'dart:async';
import 'dart:math';

import 'decisions.dart';
import 'messages.dart';
import 'platform.dart';
import 'session.dart';
import 'state.dart';
import 'sync.dart';

sealed class Quote {}

final class Offered implements Quote {
  Offered._(this.offer, this._deadline, this._now);

  final Offer offer;
  final Duration _deadline;
  final Duration Function() _now;

  /// The time left to take the offer. A wrong date on the device does not
  /// affect it.
  Duration get remaining {
    final left = _deadline - _now();
    return left.isNegative ? Duration.zero : left;
  }
}

final class Refused implements Quote {
  Refused._(this.reason, this.cause);

  /// The server's reason, or `no_answer` if there was no usable response.
  final String reason;
  final String? cause;
}

/// One account's bets, cashouts and orders.
final class CashoutClient {
  /// [account] is the token's `sub`. [now] is a monotonic clock.
  CashoutClient(
    Transport transport, {
    required String account,
    required Storage storage,
    RetryPolicy retry = const RetryPolicy(),
    Duration reconcileEvery = const Duration(seconds: 30),
    Duration Function()? now,
    void Function(String event, Object? error)? log,
  }) : _session = Session(
         transport,
         storage,
         account,
         retry,
         now ?? _stopwatch(),
         log ?? (_, _) {},
       ) {
    _sync = Sync(_session, reconcileEvery);
  }

  final Session _session;
  late final Sync _sync;

  CashoutState get state => _session.state;

  /// Gives each listener the present state, and then every change.
  late final Stream<CashoutState> states = Stream.multi((listener) {
    listener.add(state);
    listener
        .addStream(_session.changes.stream)
        .whenComplete(listener.close)
        .ignore();
  }, isBroadcast: true);

  /// Connects, and completes once saved requests are back in the state.
  Future<void> start() => _open.start();

  /// Stops the client. Unfinished requests stay in storage for the next client.
  void close() => _sync.close();

  /// Fetches all the bets again now. Call it when the app is resumed.
  void reconcile() => _sync.requestSnapshot();

  /// Asks for a signed offer: for all the remaining stake, unless one is given.
  Future<Quote> quote(String betId, {Amount? cashoutStake}) async {
    // The lifetime counts from now, so that the deadline is never too late.
    final askedAt = _session.now();
    final Answer(:status, :body) = await _session.transport.request(
      'POST',
      betPath([betId, 'quotes']),
      body: {'cashout_stake': ?cashoutStake},
    );
    if (status != 200 || !Offer.isValid(body)) {
      return Refused._(body.text('reason') ?? 'no_answer', body.text('cause'));
    }
    final offer = Offer(body);
    return Offered._(offer, askedAt + offer.lifetime, _session.now);
  }

  /// Accepts an offer, and completes when the outcome is final or unknown. While
  /// the bet has an unfinished cashout, this sends nothing and gives that one.
  Future<Operation> cashOut(
    Offer offer, {
    Accept accept = Accept.quoted,
    Amount? minAmount,
  }) async {
    final body = {
      'offer_token': offer.offerToken,
      'accept': accept.name,
      'min_amount': ?minAmount,
    };
    _open.operations.start((key: _newKey(), offer: offer, body: body));
    return (await _sync.operations.outcome(offer.betId))!;
  }

  /// Waits for the bet's cashout. An unknown one is tried again with its key.
  Future<Operation?> retry(String betId) =>
      (_open.operations..retry(betId)).outcome(betId);

  /// Clears a final result. An unfinished cashout cannot be dismissed.
  void dismiss(String betId) => _sync.operations.dismiss(betId);

  /// Places a standing order, and completes when it is answered or unknown. While
  /// the bet has an unanswered placement, this sends nothing and gives that one.
  Future<OrderRequest> placeOrder(
    String betId,
    List<OrderStep> steps, {
    DateTime? expiresAt,
  }) {
    final terms = {
      'steps': [
        for (final step in steps)
          OrderStep(
            cashoutStake: step.cashoutStake,
            atLeast: step.atLeast,
            atMost: step.atMost,
          ).json,
      ],
      'expires_at': ?expiresAt?.toUtc().toIso8601String(),
    };
    return _open.orders.place(OrderCommand(betId, _newKey(), terms));
  }

  /// Cancels an order. Check the result's order: a step in its delay may still
  /// fill.
  Future<OrderRequest> cancelOrder(String betId, String orderId) =>
      _open.orders.cancel(OrderCommand(betId, orderId));

  /// Waits for a placement or a cancel. An unknown one is sent again, unchanged.
  Future<OrderRequest?> retryOrder(String orderId) async {
    final request = state.orderRequests[orderId];
    return request == null ? null : await _open.orders.retry(request);
  }

  /// Clears an answered request from the state.
  void dismissOrder(String orderId) => _sync.orders.dismiss(orderId);

  Sync get _open =>
      _session.isClosed ? throw StateError('The client is closed') : _sync;
}

Duration Function() _stopwatch() {
  final stopwatch = Stopwatch()..start();
  return () => stopwatch.elapsed;
}

String _newKey() {
  final random = Random.secure();
  return [
    for (var n = 0; n < 32; n++) random.nextInt(16).toRadixString(16),
  ].join();
}
