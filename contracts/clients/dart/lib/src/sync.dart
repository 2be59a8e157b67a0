import 'dart:async';

import 'bets.dart';
import 'messages.dart';
import 'operations.dart';
import 'orders.dart';
import 'platform.dart';
import 'session.dart';
import 'state.dart';

/// Keeps the socket connected, and decides when to fetch all the bets again.
final class Sync {
  Sync(this._session, this._reconcileEvery);

  final Session _session;
  final Duration _reconcileEvery;
  late final Bets _bets = Bets(
    _session,
    onChanged: () => orders.dismissShown(),
    onFetchFailed: requestSnapshot,
  );
  late final operations = Operations(_session, _bets.refresh);
  late final orders = Orders(_session, _bets.refresh);

  /// This is completed when an update may have been missed since the last
  /// snapshot started.
  var _gap = Completer<void>();
  var _isSubscribed = false;
  StreamIterator<Json>? _frames;

  Connection get _connection => _session.state.connection;

  Future<void> start() {
    if (_connection == Connection.stopped) {
      _session.update(connection: Connection.connecting);
      unawaited(_stayConnected());
      unawaited(_stayReconciled());
    }
    return _restore();
  }

  void close() {
    _session.close();
    _frames?.cancel().ignore();
  }

  void requestSnapshot() {
    if (_connection == Connection.live) {
      _session.update(connection: Connection.reconnecting);
    }
    _session.wake(_gap);
  }

  Future<void> _restore() async {
    await operations.restore();
    await orders.restore();
  }

  void _onFrame(Json frame) {
    final type = frame['type'];
    if (type == 'stream.ready') {
      _isSubscribed = true;
      _session.state.operations.keys.forEach(operations.retry);
      _session.state.orderRequests.values.forEach(orders.retry);
    }
    if (type == 'stream.ready' || type == 'stream.resync') requestSnapshot();
    final listIsDue =
        _connection == Connection.connecting ||
        _connection == Connection.reconnecting;
    _bets.onFrame(frame, listIsDue: listIsDue);
    operations.onFrame(frame);
  }

  Future<void> _stayConnected() async {
    var failures = 0;
    while (!_session.isClosed) {
      final openedAt = _session.now();
      final connection = await _listen();
      // A socket that is accepted and dropped at once must not reset the backoff.
      final wasStable =
          _isSubscribed && _session.now() - openedAt > _session.retry.cap;
      failures = wasStable ? 1 : failures + 1;
      _isSubscribed = false;
      _session.update(connection: connection);
      await _session.backOff(failures);
    }
  }

  /// Returns the state of the connection once the socket has ended.
  Future<Connection> _listen() async {
    final frames = _frames = StreamIterator(_session.transport.listen());
    try {
      while (await frames.moveNext()) {
        _onFrame(frames.current);
      }
    } on Unauthorized {
      return Connection.unauthorized;
    } catch (error) {
      _session.log('connect_failed', error);
    } finally {
      frames.cancel().ignore();
    }
    return Connection.reconnecting;
  }

  Future<void> _stayReconciled() async {
    var failures = 0;
    while (!_session.isClosed) {
      _gap = Completer();
      if (await _bets.reconcile() case Answer(
        :final status,
        :final retryAfter,
      )) {
        _session.update(
          connection: status == 401
              ? Connection.unauthorized
              : Connection.reconnecting,
        );
        await _session.backOff(++failures, retryAfter);
        continue;
      }
      failures = 0;
      if (_isSubscribed && !_gap.isCompleted) {
        _session.update(connection: Connection.live);
      }
      await _restore();
      unawaited(operations.lookUp());
      await _session.sleep(_reconcileEvery, _gap);
    }
  }
}
