// Typed views of the gateway's JSON. Each keeps its `json`, with any fields
// that a later release adds.

import 'dart:convert';

typedef Json = Map<String, Object?>;

/// Parses a JSON object. Any other text gives an empty one.
Json parseObject(String text) {
  try {
    if (jsonDecode(text) case final Json object) return object;
  } on FormatException {
    // An error page, perhaps from a proxy.
  }
  return const {};
}

extension JsonFields on Json {
  T? field<T>(String name) => switch (this[name]) {
    final T value => value,
    _ => null,
  };

  String? text(String name) => field(name);

  T? part<T>(String name, T Function(Json) view) => switch (this[name]) {
    final Json part => view(part),
    _ => null,
  };

  List<T> parts<T>(String name, T Function(Json) view) => [
    ...?field<List<Object?>>(name)?.whereType<Json>().map(view),
  ];
}

bool _hasTexts(Json json, List<String> names) =>
    names.every((name) => json[name] is String);

/// An exact amount as decimal text, such as "7.60". It is never a double.
extension type const Amount._(String text) {
  factory Amount(String text) => RegExp(r'^-?\d+(\.\d+)?$').hasMatch(text)
      ? Amount._(text)
      : throw FormatException(
          'An amount is digits and at most one point',
          text,
        );
}

/// Which prices a cashout takes if the price has moved since the offer.
enum Accept { quoted, higher, any }

extension type Leg(Json json) {
  String get marketId => json.text('market_id')!;
  String get selectionId => json.text('selection_id')!;
  String get odds => json.text('odds')!;
  String? get baseOdds => json.text('base_odds');
  String? get currentOdds => json.text('current_odds');
  bool get startingPrice => json['starting_price'] == true;
  String? get deduction => json.text('deduction');
  String? get name => json.text('name');
  String? get marketName => json.text('market_name');
  String? get eventName => json.text('event_name');
  String? get result => json.text('result');
  String? get resultDetail => json.text('result_detail');
  bool get banker => json['banker'] == true;
  Leg? get place => json.part('place', Leg.new);
}

/// The value of all the remaining stake, or the reason for none. With neither,
/// it is loading.
extension type Indicative(Json json) {
  Amount? get amount => json.field('amount');
  String? get reason => json.text('reason');
  String? get cause => json.text('cause');
  num get delaySeconds => json.field<num>('delay_seconds') ?? 0;
}

extension type StakeRange(Json json) {
  Amount get min => json['min'] as Amount;
  Amount get max => json['max'] as Amount;
  Amount get step => json['step'] as Amount;
}

extension type PendingCashout(Json json) {
  String get idempotencyKey => json.text('idempotency_key')!;
  Amount get cashoutStake => json['cashout_stake'] as Amount;
  DateTime get dueAt => DateTime.parse(json.text('due_at')!);
  String? get orderId => json.text('order_id');
}

extension type Cashout(Json json) {
  String get cashoutId => json.text('cashout_id')!;
  Amount get cashoutStake => json['cashout_stake'] as Amount;
  Amount get amount => json['amount'] as Amount;
  String get currency => json.text('currency')!;
  DateTime get committedAt => DateTime.parse(json.text('committed_at')!);
}

extension type WalletStatus(Json json) {
  String get state => json.text('state')!;
  Amount get credited => json['credited'] as Amount;
  Amount? get held => json.field('held');
}

extension type BetChange(Json json) {
  String get type => json.text('type')!;
  DateTime get at => DateTime.parse(json.text('at')!);
  Amount? get amount => json.field('amount');
}

/// Cash out [cashoutStake] when it is worth [atLeast] or more, and [atMost] or
/// less. Give one or both.
extension type OrderStep._(Json json) {
  OrderStep({required Amount cashoutStake, Amount? atLeast, Amount? atMost})
    : json = {
        'cashout_stake': cashoutStake,
        'at_least': ?atLeast,
        'at_most': ?atMost,
      };

  Amount get cashoutStake => json['cashout_stake'] as Amount;
  Amount? get atLeast => json.field('at_least');
  Amount? get atMost => json.field('at_most');
  Amount? get paid => json.field('paid');
}

extension type Order(Json json) {
  String get orderId => json.text('order_id')!;
  String get state => json.text('state')!;
  Amount get filledStake => json['filled_stake'] as Amount;
  Amount get paid => json['paid'] as Amount;
  List<OrderStep> get steps => json.parts('steps', OrderStep._);
  DateTime? get expiresAt => DateTime.tryParse(json.text('expires_at') ?? '');
  String? get reason => json.text('reason');
  String? get cause => json.text('cause');
}

extension type Bet(Json json) {
  /// Whether the bet has the fields that the client's own decisions read.
  static bool isValid(Json json) =>
      json['bet_id'] is String &&
      json['bet_version'] is int &&
      json
          .parts('orders', (order) => _hasTexts(order, ['order_id', 'state']))
          .every((isValid) => isValid);

  String get betId => json.text('bet_id')!;
  int get betVersion => json['bet_version'] as int;
  String get currency => json.text('currency')!;
  String get state => json.text('state')!;
  Amount get stake => json['stake'] as Amount;
  Amount get cashedStake => json['cashed_stake'] as Amount;
  Amount get remainingStake => json['remaining_stake'] as Amount;
  Amount get cashoutPaid => json['cashout_paid'] as Amount;
  Amount get settlementPaid => json['settlement_paid'] as Amount;
  List<Leg> get legs => json.parts('legs', Leg.new);
  List<int> get system => [...?json.field<List<Object?>>('system')?.cast()];
  bool get eachWay => json['each_way'] == true;
  bool get freeBet => json['free_bet'] == true;
  String? get outcome => json.text('outcome');
  Indicative get indicative =>
      Indicative(json.field<Json>('indicative') ?? const {});
  StakeRange? get stakeRange => json.part('stake_range', StakeRange.new);
  PendingCashout? get pending => json.part('pending', PendingCashout.new);
  Cashout? get lastCashout => json.part('last_cashout', Cashout.new);
  List<Order> get orders => json.parts('orders', Order.new);
  WalletStatus? get wallet => json.part('wallet', WalletStatus.new);
  List<BetChange> get changes => json.parts('changes', BetChange.new);
}

extension type Offer(Json json) {
  static bool isValid(Json json) =>
      json['delay_seconds'] is num &&
      _hasTexts(json, ['bet_id', 'offer_token', 'cashout_stake', 'amount']) &&
      [
        'issued_at',
        'expires_at',
      ].every((name) => DateTime.tryParse('${json[name]}') != null);

  String get betId => json.text('bet_id')!;
  String get offerToken => json.text('offer_token')!;
  Amount get cashoutStake => json['cashout_stake'] as Amount;
  Amount get amount => json['amount'] as Amount;
  String get currency => json.text('currency')!;
  num get delaySeconds => json['delay_seconds'] as num;
  List<Leg> get legs => json.parts('legs', Leg.new);
  Duration get lifetime => DateTime.parse(
    json.text('expires_at')!,
  ).difference(DateTime.parse(json.text('issued_at')!));
}

/// A cashout's result, from a response or from an event.
extension type CashoutResult(Json json) {
  Cashout? get cashout => json.part('cashout', Cashout.new);
  String? get reason => json.text('reason');
  String? get cause => json.text('cause');
  Amount? get currentAmount => json.field('current_amount');
  DateTime? get dueAt => DateTime.tryParse(json.text('due_at') ?? '');
}
