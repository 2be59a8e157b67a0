import 'messages.dart';

/// Immutable: each change makes a new one.
final class CashoutState {
  const CashoutState({
    this.bets = const {},
    this.operations = const {},
    this.orderRequests = const {},
    this.connection = Connection.stopped,
    this.lastReconciledAt,
  });

  /// By bet id, newest first.
  final Map<String, Bet> bets;

  /// By bet id. A final one stays until it is dismissed or the next one starts.
  final Map<String, Operation> operations;

  /// By order id. Each stays until its bet's orders show the outcome, or it is
  /// dismissed.
  final Map<String, OrderRequest> orderRequests;
  final Connection connection;

  /// When the last complete reading of the bets started, on the client's clock.
  final Duration? lastReconciledAt;
}

/// `live` means subscribed, with a snapshot taken since.
enum Connection { stopped, connecting, live, reconnecting, unauthorized }

/// A cashout request. It is saved before it is sent, so that every resend is
/// identical.
typedef Command = ({String key, Offer offer, Json body});

enum Phase {
  /// On its way, or the engine has not answered yet.
  confirming,

  /// Accepted, and in the in-play delay.
  delayed,

  /// An answer was lost, and the client is finding out what happened.
  checking,

  /// The retries ran out. It may have been paid.
  unknown,
  committed,
  rejected,

  /// The engine never started it, so nothing was paid.
  failed;

  bool get isFinal => this == committed || this == rejected || this == failed;
}

final class Operation {
  const Operation(this.command, this.phase, {this.result, this.reason});

  final Command command;
  final Phase phase;
  final CashoutResult? result;

  /// Why it is rejected or failed.
  final String? reason;
}

/// A placement, or with no [terms] a cancel. It is saved before it is sent.
final class OrderCommand {
  const OrderCommand(this.betId, this.orderId, [this.terms]);

  final String betId;
  final String orderId;
  final Json? terms;

  bool get isCancel => terms == null;
}

enum OrderPhase {
  pendingNew,
  pendingCancel,

  /// The retries ran out. It may have been applied.
  unknown,
  applied,
  rejected,

  /// It never reached the engine.
  failed;

  bool get isAnswered => this == applied || this == rejected || this == failed;
}

final class OrderRequest {
  const OrderRequest(
    this.command,
    this.phase, {
    this.order,
    this.reason,
    this.cause,
  });

  final OrderCommand command;
  final OrderPhase phase;

  /// The order when the engine answered. It may have filled before a cancel
  /// applied.
  final Order? order;
  final String? reason;
  final String? cause;
}
