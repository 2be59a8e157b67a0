import 'messages.dart';

/// The client's state. It is immutable: each change makes a new one.
final class CashoutState {
  const CashoutState({
    this.bets = const {},
    this.operations = const {},
    this.orderRequests = const {},
    this.connection = Connection.stopped,
    this.lastReconciledAt,
  });

  /// The account's bets by id, newest first.
  final Map<String, Bet> bets;

  /// Each bet's cashout, by bet id. A final one stays until it is dismissed or
  /// another starts.
  final Map<String, Operation> operations;

  /// Requests by order id. Each stays until its bet shows the outcome, or it is
  /// dismissed.
  final Map<String, OrderRequest> orderRequests;
  final Connection connection;

  /// When the last complete reading of the bets started, on the client's clock.
  final Duration? lastReconciledAt;
}

/// `live` means that the socket is subscribed, and the bets have been read
/// since it connected.
enum Connection { stopped, connecting, live, reconnecting, unauthorized }

/// A cashout request. It is saved before it is sent, so that every resend is
/// identical.
typedef Command = ({String key, Offer offer, Json body});

enum Phase {
  /// The request is on its way, or the engine has not answered yet.
  confirming,

  /// The cashout was accepted, and is in its in-play delay.
  delayed,

  /// An answer was lost, and the client is finding out what happened.
  checking,

  /// The retries ran out. The cashout may have been paid.
  unknown,
  committed,
  rejected,

  /// The engine never started the cashout, so nothing was paid.
  failed;

  bool get isFinal => this == committed || this == rejected || this == failed;
}

final class Operation {
  const Operation(this.command, this.phase, {this.result, this.reason});

  final Command command;
  final Phase phase;
  final CashoutResult? result;

  /// Why the cashout is rejected or failed.
  final String? reason;
}

/// A request to place an order, or to cancel one if it has no [terms]. It is
/// saved before it is sent.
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

  /// The retries ran out. The request may have been applied.
  unknown,
  applied,
  rejected,

  /// The request never reached the engine.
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
