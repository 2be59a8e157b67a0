// See ../../../phone.py.

import 'dart:convert';
import 'dart:io';

import 'package:cashout_client/cashout_client.dart';
import 'package:cashout_client/io.dart';

Json cashout(Operation operation) => {
  'phase': operation.phase.name,
  'key': operation.command.key,
  'amount': operation.result?.cashout?.amount,
  'reason': operation.reason,
};

Json order(OrderRequest request) => {
  'phase': request.phase.name,
  'order_id': request.command.orderId,
  'state': request.order?.state,
};

Json shown(CashoutState state) => {
  'connection': state.connection.name,
  'bets': state.bets.map(
    (id, bet) =>
        MapEntry(id, {'paid': bet.cashoutPaid, 'value': bet.indicative.amount}),
  ),
  'operations': state.operations.map((id, each) => MapEntry(id, cashout(each))),
  'order_requests': state.orderRequests.map(
    (id, each) => MapEntry(id, order(each)),
  ),
};

Future<List<Json>> atOnce(String times, Future<Json> Function() call) =>
    Future.wait([for (var n = 0; n < int.parse(times); n++) call()]);

Future<void> main(List<String> arguments) async {
  final [url, account, token, folder] = arguments;
  final transport = HttpTransport(url, token: () => token);
  final client = CashoutClient(
    transport,
    account: account,
    storage: FileStorage(Directory(folder)),
    retry: const RetryPolicy(
      attempts: 4,
      base: Duration(milliseconds: 50),
      cap: Duration(milliseconds: 200),
    ),
  );
  await client.start();

  late Offer offer;
  Future<Json> quote(String betId, String stake) async {
    switch (await client.quote(betId, cashoutStake: Amount(stake))) {
      case Refused(:final reason):
        return {'reason': reason};
      case final Offered quote:
        offer = quote.offer;
        return {
          'amount': offer.amount,
          'remaining_ms': quote.remaining.inMilliseconds,
        };
    }
  }

  await for (final line in const LineSplitter().bind(
    utf8.decoder.bind(stdin),
  )) {
    final answer = switch ((jsonDecode(line) as List).cast<String>()) {
      ['quote', final betId, final stake] => await quote(betId, stake),
      ['tap', final times] => await atOnce(
        times,
        () => client.cashOut(offer).then(cashout),
      ),
      ['retry', final betId] => cashout((await client.retry(betId))!),
      ['place', final betId, final stake, final least, final times] =>
        await atOnce(times, () {
          final step = OrderStep(
            cashoutStake: Amount(stake),
            atLeast: Amount(least),
          );
          return client.placeOrder(betId, [step]).then(order);
        }),
      ['stop_loss', final betId, final stake, final most] => order(
        await client.placeOrder(betId, [
          OrderStep(cashoutStake: Amount(stake), atMost: Amount(most)),
        ]),
      ),
      ['cancel', final betId, final orderId] => order(
        await client.cancelOrder(betId, orderId),
      ),
      ['retry_order', final orderId] => order(
        (await client.retryOrder(orderId))!,
      ),
      _ => shown(await client.states.first),
    };
    stdout.writeln(jsonEncode(answer));
  }
  client.close();
  transport.close();
}
