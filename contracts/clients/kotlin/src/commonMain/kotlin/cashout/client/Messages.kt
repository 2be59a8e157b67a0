package cashout.client

import kotlinx.serialization.ExperimentalSerializationApi
import kotlinx.serialization.SerialName
import kotlinx.serialization.Serializable
import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonNamingStrategy
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.decodeFromJsonElement
import kotlin.jvm.JvmInline
import kotlin.time.Instant

/** An exact amount as decimal text, such as "7.60". It is never a floating-point number. */
@Serializable
@JvmInline
value class Amount(val text: String) {
    init {
        require(DECIMAL.matches(text)) { "An amount is digits and at most one point, such as 7.60" }
    }

    override fun toString() = text

    private companion object {
        val DECIMAL = Regex("-?[0-9]+(\\.[0-9]+)?")
    }
}

/** Which prices a cashout takes if the price has moved since the offer. */
@Serializable
enum class Accept {
    @SerialName("quoted")
    QUOTED,

    @SerialName("higher")
    HIGHER,

    @SerialName("any")
    ANY,
}

@Serializable
data class Leg(
    val marketId: String,
    val selectionId: String,
    val odds: String,
    val currentOdds: String? = null,
    val startingPrice: Boolean = false,
    val deduction: String? = null,
    val name: String? = null,
    val marketName: String? = null,
    val eventName: String? = null,
    val result: String? = null,
    val resultDetail: String? = null,
    val banker: Boolean = false,
    val place: Leg? = null,
    val baseOdds: String? = null,
)

/** The value of all the remaining stake, or the reason for none. With neither, it is loading. */
@Serializable
data class Indicative(
    val amount: Amount? = null,
    val reason: String? = null,
    val cause: String? = null,
    val delaySeconds: Double = 0.0,
)

@Serializable
data class StakeRange(val min: Amount, val max: Amount, val step: Amount)

@Serializable
data class PendingCashout(
    val idempotencyKey: String,
    val cashoutStake: Amount,
    val dueAt: String,
    val orderId: String? = null,
)

@Serializable
data class Cashout(
    val cashoutId: String,
    val cashoutStake: Amount,
    val amount: Amount,
    val currency: String,
    val committedAt: String,
)

@Serializable
data class WalletStatus(val state: String, val credited: Amount, val held: Amount? = null)

@Serializable
data class BetChange(val type: String, val at: String, val cashoutId: String? = null, val amount: Amount? = null)

/** Cash out [cashoutStake] when it is worth [atLeast] or more, and [atMost] or less. Give one or both. */
@Serializable
data class OrderStep(
    val cashoutStake: Amount,
    val atLeast: Amount? = null,
    val paid: Amount? = null,
    val atMost: Amount? = null,
)

@Serializable
data class OrderTerms(val steps: List<OrderStep>, val expiresAt: String? = null)

@Serializable
data class Order(
    val orderId: String,
    val state: String,
    val filledStake: Amount,
    val paid: Amount,
    val steps: List<OrderStep> = emptyList(),
    val expiresAt: String? = null,
    val reason: String? = null,
    val cause: String? = null,
)

@Serializable
data class Bet(
    val betId: String,
    val betVersion: Long,
    val currency: String,
    val state: String,
    val stake: Amount,
    val cashedStake: Amount,
    val remainingStake: Amount,
    val cashoutPaid: Amount,
    val settlementPaid: Amount,
    val legs: List<Leg>,
    val indicative: Indicative,
    val system: List<Int> = emptyList(),
    val eachWay: Boolean = false,
    val freeBet: Boolean = false,
    val outcome: String? = null,
    val stakeRange: StakeRange? = null,
    val pending: PendingCashout? = null,
    val lastCashout: Cashout? = null,
    val orders: List<Order> = emptyList(),
    val wallet: WalletStatus? = null,
    val changes: List<BetChange> = emptyList(),
)

@Serializable
data class Offer(
    val betId: String,
    val offerToken: String,
    val cashoutStake: Amount,
    val amount: Amount,
    val currency: String,
    val issuedAt: Instant,
    val expiresAt: Instant,
    val delaySeconds: Double,
    val legs: List<Leg>,
)

/** A cashout's result, from a response or from an event. */
@Serializable
data class CashoutResult(
    val cashout: Cashout? = null,
    val reason: String? = null,
    val cause: String? = null,
    val currentAmount: Amount? = null,
    val dueAt: String? = null,
)

@OptIn(ExperimentalSerializationApi::class)
internal val json =
    Json {
        namingStrategy = JsonNamingStrategy.SnakeCase
        ignoreUnknownKeys = true
        explicitNulls = false
    }

/** Decodes the JSON, or returns null if it is not a [T]. */
internal inline fun <reified T> JsonElement.read(): T? = try {
    json.decodeFromJsonElement<T>(this)
} catch (_: IllegalArgumentException) {
    null
}

/** Parses a JSON object. Any other text gives an empty one. */
internal fun parseObject(text: String): JsonObject =
    runCatching { json.parseToJsonElement(text) as JsonObject }.getOrDefault(JsonObject(emptyMap()))
