package cashout.client

import kotlinx.coroutines.cancel
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.asStateFlow
import kotlinx.coroutines.flow.update
import kotlinx.coroutines.isActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import kotlinx.serialization.json.buildJsonObject
import kotlinx.serialization.json.put
import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds
import kotlin.time.Instant
import kotlin.time.TimeMark
import kotlin.time.TimeSource
import kotlin.uuid.ExperimentalUuidApi
import kotlin.uuid.Uuid

sealed interface Quote {
    class Offered internal constructor(val offer: Offer, private val deadline: TimeMark) : Quote {
        /** The time left to take the offer. A wrong date on the device does not affect it. */
        fun remaining(): Duration = maxOf(Duration.ZERO, -deadline.elapsedNow())
    }

    /** [reason] is the server's, or `no_answer` if there was no usable response. */
    data class Refused(val reason: String, val cause: String? = null) : Quote
}

/**
 * One account's bets, cashouts and orders. [account] is the token's `sub`.
 *
 * It may be called from any thread. Cancelling a caller does not stop its cashout: only [close] does.
 */
class CashoutClient(
    transport: Transport,
    account: String,
    storage: Storage,
    retry: RetryPolicy = RetryPolicy(),
    reconcileEvery: Duration = 30.seconds,
    clock: TimeSource = TimeSource.Monotonic,
    log: (event: String, error: Throwable?) -> Unit = { _, _ -> },
) : AutoCloseable {
    private val session = Session(transport, storage, account, retry, clock, log)
    private val sync = Sync(session, reconcileEvery)

    val state: StateFlow<State> = session.state.asStateFlow()

    /** Connects, and returns once saved cashouts and order requests are back in the state. */
    suspend fun start() = confined { sync.start() }

    /**
     * Stops the client, and cancels the callers that wait for a request. Unfinished requests stay
     * in storage for the next client.
     */
    override fun close() {
        session.scope.cancel()
        session.state.update { it.copy(connection = Connection.STOPPED) }
    }

    /** Fetches all the bets again now. Call it when the app comes back to the foreground. */
    fun reconcile() = soon { sync.requestSnapshot() }

    /** Asks for a signed offer: for all the remaining stake, unless a stake is given. */
    suspend fun quote(betId: String, cashoutStake: Amount? = null): Quote {
        // The lifetime counts from when the request was sent, so the deadline is never too late.
        val askedAt = session.clock.markNow()
        val terms = buildJsonObject { cashoutStake?.let { put("cashout_stake", it.text) } }
        val (status, body) = session.transport.request("POST", betPath(betId, "quotes"), terms.toString())
        val offer =
            body.read<Offer>()?.takeIf { status == 200 }
                ?: return Quote.Refused(body.text("reason") ?: "no_answer", body.text("cause"))
        return Quote.Offered(offer, askedAt + (offer.expiresAt - offer.issuedAt))
    }

    /**
     * Accepts an offer, and returns when the outcome is final or unknown. While the bet has an
     * unfinished cashout, this sends nothing new and returns that one.
     */
    suspend fun cashOut(offer: Offer, accept: Accept = Accept.QUOTED, minAmount: Amount? = null): Operation = confined {
        sync.operations.start(Command(newKey(), offer, accept, minAmount))
        checkNotNull(sync.operations.outcome(offer.betId))
    }

    /** Waits for the bet's cashout. An unknown one is tried again, with the same key. */
    suspend fun retry(betId: String): Operation? = confined {
        sync.operations.retry(betId)
        sync.operations.outcome(betId)
    }

    /** Clears a final result from the state. An unfinished cashout cannot be dismissed. */
    fun dismiss(betId: String) = soon { sync.operations.dismiss(betId) }

    /**
     * Places a standing order, and returns when it is answered or unknown. While the bet has an
     * unanswered placement, this sends nothing new and returns that one.
     */
    suspend fun placeOrder(betId: String, steps: List<OrderStep>, expiresAt: Instant? = null): OrderRequest {
        val terms = OrderTerms(steps.map { it.copy(paid = null) }, expiresAt?.toString())
        return confined { sync.orders.place(OrderCommand(betId, newKey(), terms)) }
    }

    /** Cancels an order. Check the result's order: a step in its delay may still fill. */
    suspend fun cancelOrder(betId: String, orderId: String): OrderRequest =
        confined { sync.orders.cancel(OrderCommand(betId, orderId)) }

    /** Waits for a placement or a cancel. An unknown one is sent again, unchanged. */
    suspend fun retryOrder(orderId: String): OrderRequest? =
        confined { state.value.orderRequests[orderId]?.let { sync.orders.outcome(sync.orders.retry(it)) } }

    /** Clears an answered request from the state. */
    fun dismissOrder(orderId: String) = soon { sync.orders.dismiss(orderId) }

    private suspend fun <T> confined(block: suspend () -> T): T {
        check(session.scope.isActive) { "The client is closed" }
        return withContext(session.dispatcher) { block() }
    }

    private fun soon(block: () -> Unit) {
        session.scope.launch { block() }
    }

    @OptIn(ExperimentalUuidApi::class)
    private fun newKey() = Uuid.random().toString()
}
