// The client's decisions, with no I/O. contracts/vectors has the test cases for
// every client.

import 'dart:math';

import 'messages.dart';
import 'platform.dart';
import 'state.dart';

final class RetryPolicy {
  const RetryPolicy({
    this.attempts = 8,
    this.base = const Duration(milliseconds: 500),
    this.cap = const Duration(seconds: 8),
    this.maxRetryAfter = const Duration(minutes: 1),
  });

  /// How many requests may end without a result before the outcome is unknown.
  final int attempts;
  final Duration base;
  final Duration cap;

  /// If Retry-After is longer than this, the outcome is unknown at once.
  final Duration maxRetryAfter;

  Duration backoff(int failures, double random, Duration retryAfter) {
    final ceiling = min(
      cap.inMicroseconds,
      base.inMicroseconds * pow(2.0, failures - 1),
    );
    return retryAfter + Duration(microseconds: ceiling * (1 + random) ~/ 2);
  }

  bool isSpent(int failures, Answer answer) =>
      failures >= attempts || answer.retryAfter > maxRetryAfter;
}

/// `send` posts the cashout, `ask` gets its status and `check` gets the bet.
enum Step { send, ask, check }

enum Action { committed, rejected, failed, poll, wait, retry, check, send }

enum PushAction { drop, apply, snapshot }

/// Returns the engine's result, if the response has one whose [idField] is
/// [id].
Json? resultOf(Answer answer, String idField, String id) {
  final result = switch (answer.status) {
    200 || 202 => answer.body,
    409 => answer.body.field<Json>('result'),
    _ => null,
  };
  return result?[idField] == id ? result : null;
}

/// Whether the gateway rejected the only request that was sent. An error with
/// no reason may come from a proxy, and an earlier request may have arrived.
bool _neverReachedEngine(Answer answer, bool sentBefore) =>
    !sentBefore &&
    const {400, 401, 403, 404, 413}.contains(answer.status) &&
    answer.body['reason'] is String;

/// Decides what follows a response. [sentBefore] is true if an earlier request
/// with this key may have arrived.
Action decide(
  Step step,
  Answer answer,
  String key, {
  required bool sentBefore,
}) {
  final Answer(:status, :body) = answer;
  if (step == Step.check) {
    if (status != 200 || body['bet_version'] is! int) return Action.retry;
    final pending = body.field<Json>('pending') ?? const {};
    final isOurs =
        pending['idempotency_key'] == key && pending['order_id'] == null;
    return isOurs ? Action.poll : Action.send;
  }
  return switch ((
    resultOf(answer, 'idempotency_key', key),
    step,
    status,
    body['reason'],
  )) {
    ({'status': 'committed'}, _, _, _) => Action.committed,
    ({'status': 'rejected'}, _, _, _) => Action.rejected,
    ({'status': 'pending', 'due_at': String()}, _, _, _) => Action.poll,
    ({'status': 'pending'}, _, _, _) => Action.wait,
    (_, Step.ask, 404, 'operation_not_found') => Action.check,
    (_, Step.ask, _, _) => Action.retry,
    (_, _, 422, 'idempotency_key_reused') => Action.failed,
    _ => _neverReachedEngine(answer, sentBefore) ? Action.failed : Action.retry,
  };
}

/// Returns the final phase of a placement or a cancel, or null if it must be
/// sent again.
OrderPhase? decideOrder(
  Answer answer,
  String orderId, {
  required bool sentBefore,
}) => switch (resultOf(answer, 'order_id', orderId)) {
  {'status': 'rejected'} => OrderPhase.rejected,
  {'status': 'applied', 'order': Json()} => OrderPhase.applied,
  _ => _neverReachedEngine(answer, sentBefore) ? OrderPhase.failed : null,
};

/// Whether an order in this state proves that the request was processed.
bool endsRequest(String state, {required bool isCancel}) =>
    !isCancel || (state != 'working' && state != 'partially_filled');

bool isTransfer(Json frame) => '${frame['type']}'.startsWith('transfer.');

bool isPrice(Json frame) => frame['type'] == 'bet.indicative';

PushAction decidePush(int? known, Json frame) {
  final version = frame['bet_version'];
  if (version is! int || frame['bet_id'] is! String) return PushAction.drop;
  // A transfer has the version of the event that it pays, which may be old.
  if (isTransfer(frame)) return PushAction.snapshot;
  if (frame[isPrice(frame) ? 'indicative' : 'bet'] is! Json) {
    return PushAction.drop;
  }
  if (known == null) return PushAction.snapshot;
  final expected = isPrice(frame) ? known : known + 1;
  if (version < expected) return PushAction.drop;
  return version == expected ? PushAction.apply : PushAction.snapshot;
}

bool isOutdated(int? known, int version) => known != null && version < known;
