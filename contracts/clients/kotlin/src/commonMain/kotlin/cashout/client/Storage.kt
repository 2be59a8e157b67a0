package cashout.client

/** Keeps unfinished requests across a restart. Each account has its own items. */
interface Storage {
    /** Returns only once the item would survive a crash. */
    suspend fun save(account: String, key: String, item: String)

    suspend fun load(account: String): List<String>

    /** Removes the item. It is not an error if it is missing. */
    suspend fun remove(account: String, key: String)
}
