// What an app gives the client: a transport to the gateway, and a storage.

import 'messages.dart';

/// An HTTP response. Status 0 means that none came: a timeout or a broken
/// connection.
final class Answer {
  const Answer([
    this.status = 0,
    this.body = const {},
    this.retryAfter = Duration.zero,
  ]);

  final int status;

  /// Empty unless the body was a JSON object.
  final Json body;
  final Duration retryAfter;
}

abstract interface class Transport {
  /// Sends a request, with a time limit. It never throws.
  Future<Answer> request(
    String method,
    String path, {
    Json? body,
    String? idempotencyKey,
  });

  /// Opens a socket and streams its frames. The stream ends when the socket
  /// closes or is silent for 15 seconds, and with [Unauthorized] if the token
  /// is refused.
  Stream<Json> listen();
}

final class Unauthorized implements Exception {}

/// Keeps unfinished requests across a restart. Each account has its own items.
abstract interface class Storage {
  /// Completes only once the item would survive a crash.
  Future<void> save(String account, String key, String item);

  Future<List<String>> load(String account);

  /// Removes the item. It is not an error if it is missing.
  Future<void> remove(String account, String key);
}

String betPath(List<String> parts) =>
    '/v1/bets/${parts.map(Uri.encodeComponent).join('/')}';
