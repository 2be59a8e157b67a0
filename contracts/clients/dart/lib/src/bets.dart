import 'dart:async';

import 'decisions.dart';
import 'messages.dart';
import 'platform.dart';
import 'session.dart';

/// Keeps the account's bets current. Pushed frames can be missed, so snapshots
/// correct them.
final class Bets {
  Bets(this._session, {required this.onChanged, required this.onFetchFailed});

  final Session _session;
  final void Function() onChanged;
  final void Function() onFetchFailed;

  /// The bets being fetched, and whether each must be fetched again afterwards.
  final _fetching = <String, bool>{};

  /// Counts frames, to tell whether a price or a transfer arrived during a
  /// request.
  var _frameCount = 0;
  final _lastPrice = <String, int>{};
  final _lastTransfer = <String, int>{};

  /// Frames kept until the list of bets arrives: each bet's last price and last
  /// other frame.
  final _deferred = <(String, bool), Json>{};

  Map<String, Bet> get _current => _session.state.bets;

  void onFrame(Json frame, {required bool listIsDue}) {
    final betId = frame.text('bet_id') ?? '';
    final bet = _current[betId];
    _deferred.remove((betId, isPrice(frame)));
    final action = decidePush(bet?.betVersion, frame);
    if (isTransfer(frame)) _lastTransfer[betId] = ++_frameCount;
    switch (action) {
      case PushAction.drop:
        break;
      case PushAction.snapshot when listIsDue:
        _deferred[(betId, isPrice(frame))] = frame;
      case PushAction.snapshot:
        refresh(betId);
      case PushAction.apply when isPrice(frame):
        _lastPrice[betId] = ++_frameCount;
        _store(_withFields(bet!, frame, _priceFields));
      case PushAction.apply:
        _store(_afterEvent(bet!, frame));
        refresh(betId);
    }
  }

  void refresh(String betId) {
    final isBusy = _fetching.containsKey(betId);
    _fetching[betId] = true;
    if (!isBusy) unawaited(_fetch(betId));
  }

  Future<void> _fetch(String betId) async {
    while (_fetching[betId]! && !_session.isClosed) {
      _fetching[betId] = false;
      final framesBefore = _frameCount;
      final answer = await _session.transport.request('GET', betPath([betId]));
      if (answer.status != 200 ||
          answer.body['bet_id'] != betId ||
          !Bet.isValid(answer.body)) {
        onFetchFailed();
        break;
      }
      _store(_merge(Bet(answer.body), framesBefore));
    }
    _fetching.remove(betId);
  }

  /// Fetches every page of bets. If a request fails, returns its response.
  Future<Answer?> reconcile() async {
    final (framesBefore, startedAt) = (_frameCount, _session.now());
    final snapshots = <Bet>[];
    for (String? cursor = ''; cursor != null;) {
      final answer = await _session.transport.request(
        'GET',
        '/v1/bets?limit=200&cursor=${Uri.encodeComponent(cursor)}',
      );
      if (answer.status != 200 || answer.body['bets'] is! List) return answer;
      snapshots.addAll(answer.body.parts('bets', Bet.new));
      if (!snapshots.every((bet) => Bet.isValid(bet.json))) return answer;
      cursor = answer.body.text('next_cursor');
    }
    if (snapshots.any(
      (bet) => bet.betVersion > (_current[bet.betId] ?? bet).betVersion,
    )) {
      _session.log('snapshot_differs', null);
    }
    final listed = {
      for (final bet in snapshots) bet.betId: _merge(bet, framesBefore),
    };
    final placedSince = {..._current}
      ..removeWhere((id, _) => listed.containsKey(id));
    _session.update(
      bets: {...placedSince, ...listed},
      lastReconciledAt: startedAt,
    );
    onChanged();
    for (final frame in [..._deferred.values]) {
      onFrame(frame, listIsDue: false);
    }
    return null;
  }

  /// Combines a snapshot with anything newer that was pushed during its request.
  Bet _merge(Bet snapshot, int framesBefore) {
    final known = _current[snapshot.betId];
    if (known == null || known.betVersion < snapshot.betVersion) {
      return snapshot;
    }
    if (isOutdated(known.betVersion, snapshot.betVersion)) return known;
    // Transfers and prices do not change the version and are pushed only once,
    // so keep any that arrived during the request.
    final transferred = (_lastTransfer[known.betId] ?? 0) > framesBefore;
    final repriced =
        (_lastPrice[known.betId] ?? 0) > framesBefore &&
        known.indicative.json.isNotEmpty;
    return _withFields(snapshot, known.json, [
      if (transferred) 'wallet',
      if (repriced) ..._priceFields,
    ]);
  }

  void _store(Bet bet) {
    final isNew = !_current.containsKey(bet.betId);
    _session.update(
      bets: isNew
          ? {bet.betId: bet, ..._current}
          : {..._current, bet.betId: bet},
    );
    onChanged();
  }
}

const _priceFields = ['indicative', 'legs'];

Bet _withFields(Bet bet, Json source, List<String> names) =>
    Bet({...bet.json, for (final name in names) name: source[name]});

/// Applies an event, and clears the values that it may have made stale until
/// the bet is read again.
Bet _afterEvent(Bet bet, Json event) => Bet({
  ...bet.json,
  ...?event.field<Json>('bet'),
  'bet_version': bet.betVersion + 1,
  'indicative': null,
  'stake_range': null,
  if ('${event['type']}'.startsWith('cashout.')) 'pending': null,
  if ('${event['wallet_delta']}'.contains(RegExp('[1-9]'))) 'wallet': null,
});
