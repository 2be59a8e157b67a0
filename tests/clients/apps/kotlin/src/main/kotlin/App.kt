// See phone.py, in the folder above apps.

import cashout.client.Amount
import cashout.client.CashoutClient
import cashout.client.FileStorage
import cashout.client.KtorTransport
import cashout.client.Offer
import cashout.client.Operation
import cashout.client.OrderRequest
import cashout.client.OrderStep
import cashout.client.Quote
import cashout.client.RetryPolicy
import cashout.client.State
import io.ktor.client.HttpClient
import io.ktor.client.engine.okhttp.OkHttp
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonArray
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonPrimitive
import java.io.File
import kotlin.time.Duration.Companion.milliseconds

fun jsonOf(value: Any?): JsonElement = when (value) {
    is Map<*, *> -> JsonObject(value.entries.associate { "${it.key}" to jsonOf(it.value) })
    is List<*> -> JsonArray(value.map(::jsonOf))
    is Long -> JsonPrimitive(value)
    is Enum<*> -> JsonPrimitive(value.name.lowercase())
    else -> JsonPrimitive(value?.toString())
}

fun Operation.shown() =
    mapOf("phase" to phase, "key" to command.key, "amount" to result?.cashout?.amount, "reason" to reason)

fun OrderRequest.shown() = mapOf("phase" to phase, "order_id" to command.orderId, "state" to order?.state)

fun State.shown() = mapOf(
    "connection" to connection,
    "bets" to bets.mapValues { (_, bet) -> mapOf("paid" to bet.cashoutPaid, "value" to bet.indicative.amount) },
    "operations" to operations.mapValues { it.value.shown() },
    "order_requests" to orderRequests.mapValues { it.value.shown() },
)

/** Each call is on a thread of a pool, so they really race. */
suspend fun <T> atOnce(times: String, call: suspend () -> T) =
    withContext(Dispatchers.IO) { List(times.toInt()) { async { call() } }.awaitAll() }

// In a `suspend fun main`, reading a line would block whichever thread resumed it: the client's.
fun main(arguments: Array<String>) = runBlocking {
    val (url, account, token, folder) = arguments
    val transport = KtorTransport(HttpClient(OkHttp), url) { token }
    val retry = RetryPolicy(attempts = 4, base = 50.milliseconds, cap = 200.milliseconds)
    val client = CashoutClient(transport, account, FileStorage(File(folder)), retry)
    client.start()

    lateinit var offer: Offer
    for (line in generateSequence(::readlnOrNull)) {
        val words = Json.decodeFromString<List<String>>(line)
        val answer = when (words[0]) {
            "quote" -> when (val quote = client.quote(words[1], Amount(words[2]))) {
                is Quote.Refused -> mapOf("reason" to quote.reason)

                is Quote.Offered -> {
                    offer = quote.offer
                    mapOf("amount" to offer.amount, "remaining_ms" to quote.remaining().inWholeMilliseconds)
                }
            }

            "tap" -> atOnce(words[1]) { client.cashOut(offer).shown() }

            "retry" -> client.retry(words[1])?.shown()

            "place" -> atOnce(words[4]) {
                client.placeOrder(words[1], listOf(OrderStep(Amount(words[2]), Amount(words[3])))).shown()
            }

            "stop_loss" -> {
                client.placeOrder(words[1], listOf(OrderStep(Amount(words[2]), atMost = Amount(words[3])))).shown()
            }

            "cancel" -> client.cancelOrder(words[1], words[2]).shown()

            "retry_order" -> client.retryOrder(words[1])?.shown()

            else -> client.state.value.shown()
        }
        println(jsonOf(answer))
    }
    client.close()
}
