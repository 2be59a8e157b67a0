import 'dart:async';
import 'dart:convert';
import 'dart:io';

import 'messages.dart';
import 'platform.dart';

const _unauthorizedCloseCode = 4401;

/// A socket is dropped after three missed heartbeats, because a change of
/// network sends no close frame.
const _silence = Duration(seconds: 15);

final class HttpTransport implements Transport {
  /// [token] is called for each request, so it can renew itself. Give [http] to
  /// set up certificates or a proxy.
  HttpTransport(
    String baseUrl, {
    required this.token,
    this.timeout = const Duration(seconds: 10),
    HttpClient? http,
  }) : _baseUrl = baseUrl.replaceFirst(RegExp(r'/+$'), ''),
       _http = http ?? HttpClient();

  final FutureOr<String> Function() token;
  final Duration timeout;
  final String _baseUrl;
  final HttpClient _http;

  /// Closes the connections, even if the app supplied the `http` client.
  void close() => _http.close(force: true);

  @override
  Future<Answer> request(
    String method,
    String path, {
    Json? body,
    String? idempotencyKey,
  }) async {
    HttpClientRequest? open;
    var gaveUp = false;

    Future<Answer> exchange() async {
      final bearer = await token();
      final request = open = await _http.openUrl(
        method,
        Uri.parse('$_baseUrl$path'),
      );
      if (gaveUp) request.abort();
      request.headers.set('Authorization', 'Bearer $bearer');
      if (idempotencyKey != null) {
        request.headers.set('Idempotency-Key', idempotencyKey);
      }
      if (body != null) {
        final bytes = utf8.encode(jsonEncode(body));
        request
          ..headers.contentType = ContentType.json
          ..contentLength = bytes.length
          ..add(bytes);
      }
      final response = await request.close();
      // Aborting does not stop a response body that has begun, so reading the
      // body has its own timeout.
      final text = await const Utf8Codec(
        allowMalformed: true,
      ).decodeStream(response.timeout(timeout));
      return Answer(
        response.statusCode,
        parseObject(text),
        _retryAfter(response.headers),
      );
    }

    try {
      return await exchange().timeout(timeout);
    } catch (_) {
      gaveUp = true;
      open?.abort();
      return const Answer();
    }
  }

  @override
  Stream<Json> listen() => Stream.multi((listener) async {
    WebSocket? socket;
    listener.onCancel = () => socket?.close().ignore();
    try {
      final bearer = await Future.sync(token).timeout(timeout);
      final connecting = WebSocket.connect(
        'ws${_baseUrl.substring('http'.length)}/v1/stream',
        customClient: _http,
      );
      socket = await connecting.timeout(
        timeout,
        onTimeout: () {
          connecting.then((late) => late.close()).ignore();
          throw TimeoutException('The socket did not open', timeout);
        },
      );
      if (!listener.hasListener) return;
      socket.add(jsonEncode({'type': 'auth', 'token': bearer}));
      await for (final frame in socket.timeout(_silence)) {
        if (frame is String) listener.add(parseObject(frame));
      }
      if (socket.closeCode == _unauthorizedCloseCode) {
        listener.addError(Unauthorized());
      }
    } catch (error) {
      listener.addError(error);
    } finally {
      socket?.close().ignore();
      listener.close().ignore();
    }
  });
}

Duration _retryAfter(HttpHeaders headers) {
  final value = headers['Retry-After']?.first ?? '0';
  try {
    // Compare with the server's Date header, because the device's clock may be
    // wrong.
    final wait = switch (int.tryParse(value)) {
      final seconds? => Duration(seconds: seconds),
      null => HttpDate.parse(
        value,
      ).difference(HttpDate.parse(headers['Date']?.first ?? '')),
    };
    return wait.isNegative ? Duration.zero : wait;
  } on HttpException {
    return Duration.zero;
  }
}
