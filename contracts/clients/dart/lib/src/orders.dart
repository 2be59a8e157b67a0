import 'dart:async';

import 'decisions.dart';
import 'messages.dart';
import 'platform.dart';
import 'session.dart';
import 'state.dart';

extension on OrderCommand {
  String get key => isCancel ? cancelKey : placementKey;
  String get cancelKey => 'cancel-$orderId';
  String get placementKey => 'place-$orderId';
  Json get json => {'bet_id': betId, 'order_id': orderId, 'terms': terms};

  bool placesOn(String betId) => !isCancel && this.betId == betId;
}

/// Places and cancels standing orders, and resends each request until it is
/// answered.
final class Orders {
  Orders(this._session, this._onAnswered);

  final Session _session;
  final void Function(String betId) _onAnswered;

  // Both maps are keyed by the command's key.
  final _running = <String, Future<OrderRequest>>{};
  final _finished = <String, OrderRequest>{};

  Map<String, OrderRequest> get _current => _session.state.orderRequests;

  /// Places an order, unless the bet has an unanswered placement.
  Future<OrderRequest> place(OrderCommand command) {
    final earlier = _current.values.where(
      (each) => each.command.placesOn(command.betId) && !each.phase.isAnswered,
    );
    return earlier.isEmpty
        ? _run(command, () => _saveAndPlace(command))
        : _outcome(earlier.first);
  }

  /// Cancels an order, even an unanswered one. The engine ignores a placement
  /// that is late.
  Future<OrderRequest> cancel(OrderCommand command) {
    final earlier = _current[command.orderId];
    final mayHaveArrived = earlier != null && !earlier.phase.isAnswered;
    if (mayHaveArrived && earlier.command.isCancel) return retry(earlier);
    _finished.remove(command.key);
    return _run(command, () async {
      // Send it even if saving fails: a full disk must not stop a customer from
      // cancelling.
      await _session.save(command.key, command.json);
      return _sendWithRetries(command, sentBefore: mayHaveArrived);
    });
  }

  Future<OrderRequest> retry(OrderRequest request) =>
      request.phase == OrderPhase.unknown
      ? _resume(request.command)
      : _outcome(request);

  /// Resumes the requests that an earlier run saved and did not finish.
  Future<void> restore() async {
    for (final command in await _loadUnfinished() ?? <OrderCommand>[]) {
      if (!_current.containsKey(command.orderId)) unawaited(_resume(command));
    }
  }

  void dismiss(String orderId) {
    if (_current[orderId]?.phase.isAnswered ?? false) {
      _session.update(orderRequests: {..._current}..remove(orderId));
    }
  }

  /// Finishes and dismisses each request whose outcome is in its bet's orders.
  void dismissShown() {
    for (final OrderRequest(:command) in _current.values) {
      final orders = _session.state.bets[command.betId]?.orders;
      final order = orders
          ?.where((each) => each.orderId == command.orderId)
          .firstOrNull;
      if (order == null ||
          !endsRequest(order.state, isCancel: command.isCancel)) {
        continue;
      }
      _finish(
        !command.isCancel && order.state == 'rejected'
            ? OrderRequest(
                command,
                OrderPhase.rejected,
                order: order,
                reason: order.reason,
                cause: order.cause,
              )
            : OrderRequest(command, OrderPhase.applied, order: order),
      );
      dismiss(command.orderId);
    }
  }

  Future<OrderRequest> _outcome(OrderRequest request) async =>
      _running[request.command.key] ?? request;

  Future<OrderRequest> _run(
    OrderCommand command,
    Future<OrderRequest> Function() work,
  ) {
    _show(
      OrderRequest(
        command,
        command.isCancel ? OrderPhase.pendingCancel : OrderPhase.pendingNew,
      ),
    );
    return _running[command.key] = work();
  }

  Future<OrderRequest> _resume(OrderCommand command) =>
      _run(command, () => _sendWithRetries(command, sentBefore: true));

  /// Loads the saved requests, except placements that have been cancelled.
  Future<Iterable<OrderCommand>?> _loadUnfinished() async {
    final items = await _session.load();
    if (items == null) return null;
    final saved = [
      for (final item in items)
        if (item case {
          'bet_id': final String betId,
          'order_id': final String orderId,
          'terms': final Json? terms,
        })
          OrderCommand(betId, orderId, terms),
    ];
    final keys = {..._running.keys, for (final each in saved) each.key};
    return saved.where(
      (each) =>
          !_finished.containsKey(each.key) &&
          (each.isCancel || !keys.contains(each.cancelKey)),
    );
  }

  Future<OrderRequest> _saveAndPlace(OrderCommand command) async {
    final saved = await _loadUnfinished();
    // Another process may have saved a placement, or `restore` may have just
    // found one.
    final others = saved?.where((each) => each.placesOn(command.betId));
    if (others?.firstOrNull case final earlier?) {
      _finish(OrderRequest(command, OrderPhase.failed));
      dismiss(command.orderId);
      final shown = _current[earlier.orderId];
      return shown == null ? _resume(earlier) : _outcome(shown);
    }
    if (saved == null || !await _session.save(command.key, command.json)) {
      await _session.remove(command.key);
      return _finish(
        OrderRequest(command, OrderPhase.failed, reason: storageFailed),
      );
    }
    return _sendWithRetries(command, sentBefore: false);
  }

  Future<OrderRequest> _sendWithRetries(
    OrderCommand command, {
    required bool sentBefore,
  }) async {
    final OrderCommand(:betId, :orderId, :terms, :isCancel) = command;
    final path = betPath([betId, 'orders', orderId]);
    var failures = 0;
    while (!_session.isClosed && _isAwaited(command)) {
      final answer = await _session.transport.request(
        isCancel ? 'DELETE' : 'PUT',
        path,
        body: terms,
      );
      final phase = decideOrder(
        answer,
        orderId,
        sentBefore: sentBefore || failures > 0,
      );
      if (phase != null) {
        // Remove a failed request from storage first. Otherwise a restart would
        // send it.
        if (phase == OrderPhase.failed) await _session.remove(command.key);
        final order = resultOf(
          answer,
          'order_id',
          orderId,
        )?.part('order', Order.new);
        return _finish(
          OrderRequest(
            command,
            phase,
            order: order,
            reason: answer.body.text('reason'),
            cause: answer.body.text('cause'),
          ),
        );
      }
      if (_session.retry.isSpent(++failures, answer)) break;
      await _session.backOff(failures, answer.retryAfter);
    }
    final unknown = OrderRequest(command, OrderPhase.unknown);
    return _isAwaited(command)
        ? _show(unknown)
        : _finished[command.key] ?? unknown;
  }

  bool _isAwaited(OrderCommand command) =>
      _current[command.orderId]?.command.key == command.key &&
      !_finished.containsKey(command.key);

  OrderRequest _finish(OrderRequest request) =>
      _finished.putIfAbsent(request.command.key, () {
        unawaited(_forget(request));
        _onAnswered(request.command.betId);
        return _isAwaited(request.command) ? _show(request) : request;
      });

  /// Removes the placement first. If it outlived its cancel, a restart would
  /// resend it.
  Future<void> _forget(OrderRequest request) async {
    final OrderRequest(:command, :order) = request;
    final endsPlacement = command.isCancel && order != null;
    if (!endsPlacement || await _session.remove(command.placementKey)) {
      await _session.remove(command.key);
    }
  }

  OrderRequest _show(OrderRequest request) {
    _session.update(
      orderRequests: {..._current, request.command.orderId: request},
    );
    return request;
  }
}
