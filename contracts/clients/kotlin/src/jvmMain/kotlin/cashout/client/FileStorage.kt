package cashout.client

import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.withContext
import java.io.File
import java.io.FileNotFoundException
import java.io.FileOutputStream
import java.io.IOException
import java.security.MessageDigest

/** Stores one file for each request. On Android, give it a folder in `noBackupFilesDir`. */
class FileStorage(private val directory: File) : Storage {
    override suspend fun save(account: String, key: String, item: String) = withContext(Dispatchers.IO) {
        directory.mkdirs()
        val file = fileOf(account, key)
        val draft = File("$file.draft")
        FileOutputStream(draft).use {
            it.write(item.encodeToByteArray())
            it.fd.sync()
        }
        if (!draft.renameTo(file)) throw IOException("Cannot rename $draft")
    }

    override suspend fun load(account: String): List<String> = withContext(Dispatchers.IO) {
        val files =
            directory.listFiles()
                ?: if (directory.exists()) throw IOException("Cannot list $directory") else emptyArray()
        files.filter {
            it.name.startsWith(nameOf(account)) && it.extension == "json"
        }.mapNotNull(::readUnlessRemoved)
    }

    override suspend fun remove(account: String, key: String) = withContext(Dispatchers.IO) {
        val file = fileOf(account, key)
        if (!file.delete() && file.exists()) throw IOException("Cannot delete $file")
    }

    private fun readUnlessRemoved(file: File) = try {
        file.readText()
    } catch (error: FileNotFoundException) {
        if (file.exists()) throw error else null
    }

    private fun fileOf(account: String, key: String) = File(directory, "${nameOf(account)}-${nameOf(key)}.json")

    private fun nameOf(id: String) =
        MessageDigest.getInstance("SHA-256").digest(id.encodeToByteArray()).toHexString(0, 16)
}
