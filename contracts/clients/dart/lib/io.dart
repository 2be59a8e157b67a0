/// A transport and a storage on `dart:io`, for Android, iOS and the desktop.
library;

export 'src/file_storage.dart';
export 'src/http_transport.dart';
