import 'dart:convert';
import 'dart:io';

import 'platform.dart';

/// Stores one file for each request. In Flutter, give it a folder in the
/// application's support directory.
final class FileStorage implements Storage {
  FileStorage(this._directory);

  final Directory _directory;

  @override
  Future<void> save(String account, String key, String item) async {
    final File(:path, :parent) = _fileOf(account, key);
    await parent.create(recursive: true);
    final draft = await File('$path.draft').writeAsString(item, flush: true);
    await draft.rename(path);
  }

  @override
  Future<List<String>> load(String account) async {
    final files =
        await _unlessMissing(
          _folderOf(account).list(recursive: true).toList(),
        ) ??
        [];
    return [
      for (final file in files.whereType<File>())
        if (file.path.endsWith('.json'))
          if (await _unlessMissing(file.readAsBytes()) case final bytes?)
            utf8.decode(bytes, allowMalformed: true),
    ];
  }

  @override
  Future<void> remove(String account, String key) =>
      _unlessMissing(_fileOf(account, key).delete());

  Directory _folderOf(String account) =>
      Directory('${_directory.path}/${_nameOf(account)}');

  File _fileOf(String account, String key) =>
      File('${_folderOf(account).path}/${_nameOf(key)}.json');
}

/// Encodes an id as hexadecimal, which is safe on a disk that ignores case. A
/// long id is split into subfolders, because a name has at most 255 bytes.
String _nameOf(String id) {
  final digits = utf8
      .encode(id)
      .map((byte) => byte.toRadixString(16).padLeft(2, '0'));
  return digits.join().replaceAllMapped(
    RegExp('.{200}(?=.)'),
    (part) => '${part[0]}-/',
  );
}

Future<T?> _unlessMissing<T>(Future<T> work) async {
  try {
    return await work;
  } on PathNotFoundException {
    return null;
  }
}
