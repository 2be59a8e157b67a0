package cashout.client

import kotlinx.serialization.Serializable
import kotlin.time.TimeMark

data class State(
    /** The account's bets by id, newest first. */
    val bets: Map<String, Bet> = emptyMap(),
    /** Each bet's cashout, by bet id. A final one stays until it is dismissed or another starts. */
    val operations: Map<String, Operation> = emptyMap(),
    /** Requests by order id. Each stays until its bet shows the outcome, or it is dismissed. */
    val orderRequests: Map<String, OrderRequest> = emptyMap(),
    val connection: Connection = Connection.STOPPED,
    /** When the last complete reading of the bets started. */
    val lastReconciledAt: TimeMark? = null,
)

/** LIVE means that the socket is subscribed, and the bets have been read since it connected. */
enum class Connection { STOPPED, CONNECTING, LIVE, RECONNECTING, UNAUTHORIZED }

/** A cashout request. It is saved before it is sent, so that every resend is identical. */
@Serializable
data class Command(val key: String, val offer: Offer, val accept: Accept, val minAmount: Amount? = null)

enum class Phase(val isFinal: Boolean = false) {
    /** The request is on its way, or the engine has not answered yet. */
    CONFIRMING,

    /** The cashout was accepted, and is in its in-play delay. */
    DELAYED,

    /** An answer was lost, and the client is finding out what happened. */
    CHECKING,

    /** The retries ran out. The cashout may have been paid. */
    UNKNOWN,
    COMMITTED(isFinal = true),
    REJECTED(isFinal = true),

    /** The engine never started the cashout, so nothing was paid. */
    FAILED(isFinal = true),
}

data class Operation(
    val command: Command,
    val phase: Phase,
    val result: CashoutResult? = null,
    /** Why the cashout is rejected or failed. */
    val reason: String? = null,
)

/**
 * A request to place an order, or to cancel one if it has no [terms]. It is saved before it is
 * sent.
 */
@Serializable
data class OrderCommand(val betId: String, val orderId: String, val terms: OrderTerms? = null) {
    val isCancel get() = terms == null

    internal val key get() = if (isCancel) "cancel-$orderId" else placementKey(orderId)
}

internal fun placementKey(orderId: String) = "place-$orderId"

enum class OrderPhase(val isAnswered: Boolean = false) {
    PENDING_NEW,
    PENDING_CANCEL,

    /** The retries ran out. The request may have been applied. */
    UNKNOWN,
    APPLIED(isAnswered = true),
    REJECTED(isAnswered = true),

    /** The request never reached the engine. */
    FAILED(isAnswered = true),
}

data class OrderRequest(
    val command: OrderCommand,
    val phase: OrderPhase,
    /** The order when the engine answered. It may have filled before a cancel applied. */
    val order: Order? = null,
    val reason: String? = null,
    val cause: String? = null,
)
