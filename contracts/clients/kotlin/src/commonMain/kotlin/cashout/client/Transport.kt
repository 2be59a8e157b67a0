package cashout.client

import io.ktor.client.HttpClient
import io.ktor.client.plugins.websocket.WebSockets
import io.ktor.client.plugins.websocket.webSocket
import io.ktor.client.request.bearerAuth
import io.ktor.client.request.header
import io.ktor.client.request.request
import io.ktor.client.request.setBody
import io.ktor.client.statement.bodyAsText
import io.ktor.http.ContentType
import io.ktor.http.Headers
import io.ktor.http.HttpMethod
import io.ktor.http.content.TextContent
import io.ktor.http.encodeURLParameter
import io.ktor.http.fromHttpToGmtDate
import io.ktor.websocket.Frame
import io.ktor.websocket.readText
import kotlinx.coroutines.FlowPreview
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.flow.channelFlow
import kotlinx.coroutines.flow.timeout
import kotlinx.coroutines.withTimeout
import kotlinx.serialization.json.JsonObject
import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.Duration.Companion.seconds

/** An HTTP response. Status 0 means that none came: a timeout or a broken connection. */
data class Answer(
    val status: Int = 0,
    /** Empty unless the body was a JSON object. */
    val body: JsonObject = JsonObject(emptyMap()),
    val retryAfter: Duration = Duration.ZERO,
)

/**
 * Sends requests to the gateway, and opens its socket. Neither function throws, unless it is
 * cancelled.
 */
interface Transport {
    suspend fun request(method: String, path: String, body: String? = null, idempotencyKey: String? = null): Answer

    /** Listens on one socket until it ends. Returns its close code, or 0 if there was none. */
    suspend fun listen(onFrame: (JsonObject) -> Unit): Int
}

/**
 * [token] is called for each request, so it can renew itself. Closing this leaves [http] open.
 * Give [http] no retry plugin: the client must know whether a request has been sent before.
 */
class KtorTransport(
    http: HttpClient,
    baseUrl: String,
    private val timeout: Duration = 10.seconds,
    private val token: suspend () -> String,
) : Transport,
    AutoCloseable {
    private val baseUrl = baseUrl.trimEnd('/')
    private val http =
        http.config {
            expectSuccess = false
            install(WebSockets)
        }

    override suspend fun request(method: String, path: String, body: String?, idempotencyKey: String?): Answer =
        attempt {
            withTimeout(timeout) {
                val response =
                    http.request(baseUrl + path) {
                        this.method = HttpMethod(method)
                        bearerAuth(token())
                        header("Idempotency-Key", idempotencyKey)
                        if (body != null) setBody(TextContent(body, ContentType.Application.Json))
                    }
                Answer(response.status.value, parseObject(response.bodyAsText()), retryAfter(response.headers))
            }
        }.getOrDefault(Answer())

    @OptIn(FlowPreview::class)
    override suspend fun listen(onFrame: (JsonObject) -> Unit): Int {
        var closeCode = 0
        val frames = channelFlow {
            val auth = mapOf("type" to "auth", "token" to token())
            http.webSocket("ws${baseUrl.removePrefix("http")}/v1/stream") {
                send(Frame.Text(json.encodeToString(auth)))
                for (frame in incoming) if (frame is Frame.Text) channel.send(parseObject(frame.readText()))
                closeCode = closeReason.await()?.code?.toInt() ?: 0
            }
        }
        attempt { frames.timeout(SILENCE).collect(onFrame) }
        return closeCode
    }

    override fun close() = http.close()

    private fun retryAfter(headers: Headers): Duration {
        val value = headers["Retry-After"] ?: return Duration.ZERO

        fun millis(date: String?) = runCatching { date?.fromHttpToGmtDate()?.timestamp }.getOrNull()
        // Compare with the server's Date header, because the device's clock may be wrong.
        val wait =
            value.toLongOrNull()?.seconds ?: millis(headers["Date"])?.let { millis(value)?.minus(it) }?.milliseconds
        return maxOf(wait ?: Duration.ZERO, Duration.ZERO)
    }

    private companion object {
        /**
         * A socket is dropped after three missed heartbeats, because a change of network sends no
         * close frame.
         */
        val SILENCE = 15.seconds
    }
}

internal fun betPath(vararg parts: String) = parts.joinToString("/", "/v1/bets/") { it.encodeURLParameter() }

/** Like `runCatching`, but it lets the caller's own cancellation through. */
internal suspend inline fun <T> attempt(block: () -> T): Result<T> =
    runCatching(block).onFailure { currentCoroutineContext().ensureActive() }
