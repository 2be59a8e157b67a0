import 'dart:async';
import 'dart:convert';
import 'dart:math';

import 'decisions.dart';
import 'messages.dart';
import 'platform.dart';
import 'state.dart';

const storageFailed = 'storage_failed';

/// What the parts of one client share.
final class Session {
  Session(
    this.transport,
    this._storage,
    this._account,
    this.retry,
    this.now,
    this.log,
  );

  final Transport transport;
  final Storage _storage;
  final String _account;
  final RetryPolicy retry;
  final Duration Function() now;
  final void Function(String event, Object? error) log;

  final changes = StreamController<CashoutState>.broadcast();
  var state = const CashoutState();
  final _sleepers = <Completer<void>>{};
  final _random = Random();

  bool get isClosed => changes.isClosed;

  void update({
    Map<String, Bet>? bets,
    Map<String, Operation>? operations,
    Map<String, OrderRequest>? orderRequests,
    Connection? connection,
    Duration? lastReconciledAt,
  }) {
    if (isClosed) return;
    state = CashoutState(
      bets: bets ?? state.bets,
      operations: operations ?? state.operations,
      orderRequests: orderRequests ?? state.orderRequests,
      connection: connection ?? state.connection,
      lastReconciledAt: lastReconciledAt ?? state.lastReconciledAt,
    );
    changes.add(state);
  }

  void close() {
    update(connection: Connection.stopped);
    unawaited(changes.close());
    [..._sleepers].forEach(wake);
  }

  /// Waits, but ends early if the client closes, or if [wake] is called on
  /// [sleeper].
  Future<void> sleep(Duration duration, [Completer<void>? sleeper]) async {
    if (isClosed) return;
    final done = sleeper ?? Completer<void>();
    final timer = Timer(duration, () => wake(done));
    _sleepers.add(done);
    await done.future;
    _sleepers.remove(done);
    timer.cancel();
  }

  void wake(Completer<void> sleeper) {
    if (!sleeper.isCompleted) sleeper.complete();
  }

  Future<void> backOff(int failures, [Duration retryAfter = Duration.zero]) =>
      sleep(retry.backoff(failures, _random.nextDouble(), retryAfter));

  /// Returns the saved items, or null if the storage failed.
  Future<List<Json>?> load() => _useStorage(
    () async => [...(await _storage.load(_account)).map(parseObject)],
  );

  /// Saves a request, and returns whether that worked.
  Future<bool> save(String key, Json item) async =>
      await _useStorage(
        () => _storage.save(_account, key, jsonEncode(item)).then((_) => true),
      ) ??
      false;

  /// Removes a saved request. If this fails, the next run asks again and gets
  /// the same answer.
  Future<bool> remove(String key) async =>
      await _useStorage(
        () => _storage.remove(_account, key).then((_) => true),
      ) ??
      false;

  Future<T?> _useStorage<T>(Future<T> Function() use) async {
    try {
      return await use();
    } catch (error) {
      log(storageFailed, error);
      return null;
    }
  }
}
