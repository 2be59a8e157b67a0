// Run it with `dart run test/decisions_test.dart`. It needs no test package.

import 'dart:io';

import 'package:cashout_client/cashout_client.dart';
import 'package:cashout_client/src/decisions.dart';
import 'package:cashout_client/src/messages.dart';

Answer answerOf(Json test) =>
    Answer(test['status'] as int, test['body'] as Json);

/// For each section: the field that has the expected value, and the decision.
final sections = <String, (String, Object Function(Json))>{
  'answers': (
    'action',
    (test) => decide(
      Step.values.byName(test.text('step')!),
      answerOf(test),
      'k1',
      sentBefore: test['sent_before'] as bool,
    ).name,
  ),
  'orders': (
    'action',
    (test) =>
        decideOrder(
          answerOf(test),
          'o1',
          sentBefore: test['sent_before'] as bool,
        )?.name ??
        'retry',
  ),
  'shown': (
    'shown',
    (test) =>
        endsRequest(test.text('state')!, isCancel: test['command'] == 'cancel'),
  ),
  'pushes': (
    'action',
    (test) => decidePush(test['known'] as int?, test['frame'] as Json).name,
  ),
  'snapshots': (
    'action',
    (test) => isOutdated(test['known'] as int?, test['version'] as int)
        ? 'drop'
        : 'apply',
  ),
  'backoff': (
    'wait_ms',
    (test) => const RetryPolicy()
        .backoff(
          test['failures'] as int,
          (test['random'] as num).toDouble(),
          Duration(milliseconds: test['retry_after_ms'] as int),
        )
        .inMilliseconds,
  ),
};

void main() {
  final vectors = parseObject(
    File('../../vectors/client-decisions.json').readAsStringSync(),
  );
  var passed = 0;
  for (final name in vectors.keys) {
    final (field, decision) = sections[name]!;
    for (final test in vectors.parts(name, (test) => test)) {
      if (decision(test) == test[field]) {
        passed++;
      } else {
        stderr.writeln(
          '${test['rule']}: ${decision(test)}, not ${test[field]}',
        );
        exitCode = 1;
      }
    }
  }
  stdout.writeln('$passed cases passed');
}
