package cashout.client

import kotlinx.coroutines.CoroutineExceptionHandler
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.MutableStateFlow
import kotlin.random.Random
import kotlin.time.Duration
import kotlin.time.TimeSource

/** What the parts of one client share. They run on [dispatcher], one at a time, and need no locks. */
internal class Session(
    val transport: Transport,
    private val storage: Storage,
    private val account: String,
    val retry: RetryPolicy,
    val clock: TimeSource,
    val log: (event: String, error: Throwable?) -> Unit,
) {
    val dispatcher = Dispatchers.Default.limitedParallelism(1)
    val scope =
        CoroutineScope(
            SupervisorJob() + dispatcher + CoroutineExceptionHandler { _, error ->
                log("task_failed", error)
            },
        )
    val state = MutableStateFlow(State())

    suspend fun backOff(failures: Int, retryAfter: Duration = Duration.ZERO) =
        delay(retry.backoff(failures, Random.nextDouble(), retryAfter))

    /**
     * Returns the saved requests of one kind, or null if the storage failed. Other items are left
     * alone.
     */
    suspend inline fun <reified T> load(): List<T>? = loadItems()?.mapNotNull { parseObject(it).read<T>() }

    suspend fun loadItems() = useStorage { storage.load(account) }

    /** Saves a request, and returns whether that worked. */
    suspend fun save(key: String, item: String) = useStorage { storage.save(account, key, item) } != null

    /** Removes a saved request. If this fails, the next run asks again and gets the same answer. */
    suspend fun remove(key: String) = useStorage { storage.remove(account, key) } != null

    private suspend fun <T> useStorage(block: suspend () -> T): T? = attempt {
        block()
    }.onFailure { log(STORAGE_FAILED, it) }.getOrNull()
}

internal const val STORAGE_FAILED = "storage_failed"
