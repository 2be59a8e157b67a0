import 'dart:async';

import 'decisions.dart';
import 'messages.dart';
import 'platform.dart';
import 'session.dart';
import 'state.dart';

/// How many extra polls follow the in-play delay, while the engine may wait for
/// a fresh price.
const _pollsPastDelay = 30;
const _finalPhases = {
  Action.committed: Phase.committed,
  Action.rejected: Phase.rejected,
};
const _finalEvents = {
  'cashout.committed': Phase.committed,
  'cashout.rejected': Phase.rejected,
};

/// Sends each cashout and retries until it has a result. A bet has one cashout
/// at a time.
final class Operations {
  Operations(this._session, this._onFinal);

  final Session _session;
  final void Function(String betId) _onFinal;

  /// The cashouts that are being sent, by bet id.
  final _running = <String, Future<Operation>>{};

  /// The cashouts that have ended, by idempotency key.
  final _finished = <String, Operation>{};

  Map<String, Operation> get _current => _session.state.operations;

  /// Starts the cashout, unless the bet has an unfinished one or this offer has
  /// been answered.
  void start(Command command) {
    if (_current[command.offer.betId] case final earlier?) {
      final sameOffer =
          earlier.command.offer.offerToken == command.offer.offerToken;
      if (!earlier.phase.isFinal ||
          (sameOffer && earlier.phase != Phase.failed)) {
        return;
      }
    }
    _show(Operation(command, Phase.confirming));
    _running[command.offer.betId] = _saveAndSend(command);
  }

  Future<Operation?> outcome(String betId) async =>
      _running[betId] ?? _current[betId];

  /// Resumes the requests that an earlier run saved and did not finish.
  Future<void> restore() async {
    for (final command in await _loadUnfinished() ?? <Command>[]) {
      final shown = _current[command.offer.betId];
      if (shown == null || shown.phase == Phase.failed) _resume(command);
    }
  }

  void retry(String betId) {
    if (_current[betId] case Operation(phase: Phase.unknown, :final command)) {
      _resume(command);
    }
  }

  /// Asks once for the status of each unknown cashout, without resending it.
  Future<void> lookUp() async {
    for (final Operation(:command, :phase) in _current.values) {
      if (phase != Phase.unknown) continue;
      final answer = await _call(Step.ask, command);
      final action = decide(Step.ask, answer, command.key, sentBefore: true);
      if (_finalPhases[action] case final phase?) {
        _finish(_answered(command, phase, answer));
      }
    }
  }

  /// Finishes the bet's cashout if this event is its outcome, even if the
  /// response was lost. An event with an order id is about a standing order's
  /// step.
  void onFrame(Json frame) {
    final (command, phase) = (
      _current[frame['bet_id']]?.command,
      _finalEvents[frame['type']],
    );
    if (command == null || phase == null || frame['order_id'] != null) return;
    if (frame['idempotency_key'] != command.key) return;
    _finish(
      Operation(
        command,
        phase,
        result: CashoutResult(frame),
        reason: frame.text('reason'),
      ),
    );
  }

  void dismiss(String betId) {
    if (_current[betId]?.phase.isFinal ?? false) {
      _session.update(operations: {..._current}..remove(betId));
    }
  }

  void _resume(Command command) {
    _show(Operation(command, Phase.checking));
    _running[command.offer.betId] = _sendWithRetries(command, Step.ask);
  }

  Future<List<Command>?> _loadUnfinished() async {
    final items = await _session.load();
    if (items == null) return null;
    return [
      for (final item in items)
        if (item case {
          'key': final String key,
          'offer': final Json offer,
          'body': final Json body,
        } when Offer.isValid(offer) && !_finished.containsKey(key))
          (key: key, offer: Offer(offer), body: body),
    ];
  }

  Future<Operation> _saveAndSend(Command command) async {
    final (:key, :offer, :body) = command;
    final saved = await _loadUnfinished();
    if (saved?.where((each) => each.offer.betId == offer.betId).firstOrNull
        case final earlier?) {
      _show(Operation(earlier, Phase.checking));
      return _sendWithRetries(earlier, Step.ask);
    }
    if (saved == null ||
        !await _session.save(key, {
          'key': key,
          'offer': offer.json,
          'body': body,
        })) {
      return _fail(command, storageFailed);
    }
    return _sendWithRetries(command, Step.send);
  }

  Future<Operation> _sendWithRetries(Command command, Step step) async {
    var (sentBefore, failures, polls) = (step != Step.send, 0, 0);
    retries:
    while (!_session.isClosed && !_finished.containsKey(command.key)) {
      final answer = await _call(step, command);
      if (_finished.containsKey(command.key)) break;
      final action = decide(step, answer, command.key, sentBefore: sentBefore);
      (step, sentBefore) = (Step.ask, true);
      switch (action) {
        case Action.failed:
          return _fail(command, answer.body.text('reason'));
        case Action.committed || Action.rejected:
          return _finish(_answered(command, _finalPhases[action]!, answer));
        case Action.check:
          step = Step.check;
        case Action.send:
          step = Step.send;
        case Action.poll:
          if (++polls > command.offer.delaySeconds + _pollsPastDelay) {
            break retries;
          }
          _show(_answered(command, Phase.delayed, answer));
          await _session.sleep(const Duration(seconds: 1));
        case Action.wait || Action.retry:
          if (_session.retry.isSpent(++failures, answer)) break retries;
          _show(
            Operation(
              command,
              action == Action.wait ? Phase.confirming : Phase.checking,
            ),
          );
          await _session.backOff(failures, answer.retryAfter);
      }
    }
    return _finished[command.key] ?? _show(Operation(command, Phase.unknown));
  }

  Future<Answer> _call(Step step, Command command) {
    final (:key, :offer, :body) = command;
    final request = _session.transport.request;
    return switch (step) {
      Step.send => request(
        'POST',
        betPath([offer.betId, 'cashouts']),
        body: body,
        idempotencyKey: key,
      ),
      Step.ask => request('GET', betPath([offer.betId, 'cashouts', key])),
      Step.check => request('GET', betPath([offer.betId])),
    };
  }

  Operation _answered(Command command, Phase phase, Answer answer) {
    final result = resultOf(answer, 'idempotency_key', command.key);
    return Operation(
      command,
      phase,
      result: result as CashoutResult?,
      reason: answer.body.text('reason'),
    );
  }

  /// Removes the saved request before reporting it as failed. Otherwise a
  /// restart would send it.
  Future<Operation> _fail(Command command, String? reason) async {
    await _session.remove(command.key);
    return _finish(Operation(command, Phase.failed, reason: reason));
  }

  Operation _finish(Operation operation) =>
      _finished.putIfAbsent(operation.command.key, () {
        unawaited(_session.remove(operation.command.key));
        _onFinal(operation.command.offer.betId);
        return _show(operation);
      });

  Operation _show(Operation operation) {
    final betId = operation.command.offer.betId;
    if (operation.phase.isFinal || operation.phase == Phase.unknown) {
      _running.remove(betId)?.ignore();
    }
    _session.update(operations: {..._current, betId: operation});
    return operation;
  }
}
