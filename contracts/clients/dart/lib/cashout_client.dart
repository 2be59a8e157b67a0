/// A client of the Cashout gateway. `io.dart` has a transport and a storage.
library;

export 'src/client.dart';
export 'src/decisions.dart' show RetryPolicy;
export 'src/messages.dart' hide JsonFields, parseObject;
export 'src/platform.dart' hide betPath;
export 'src/state.dart';
