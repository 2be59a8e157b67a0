// The client's decisions, with no I/O. contracts/vectors has the test cases for every client.
package cashout.client

import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.longOrNull
import kotlin.math.pow
import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.Duration.Companion.minutes
import kotlin.time.Duration.Companion.seconds

data class RetryPolicy(
    /** How many requests may end without a result before the outcome is unknown. */
    val attempts: Int = 8,
    val base: Duration = 500.milliseconds,
    val cap: Duration = 8.seconds,
    /** If Retry-After is longer than this, the outcome is unknown at once. */
    val maxRetryAfter: Duration = 1.minutes,
) {
    internal fun backoff(failures: Int, random: Double, retryAfter: Duration = Duration.ZERO): Duration =
        retryAfter + minOf(cap, base * 2.0.pow(failures - 1)) * ((1 + random) / 2)

    internal fun isSpent(failures: Int, answer: Answer) = failures >= attempts || answer.retryAfter > maxRetryAfter
}

/** SEND posts the cashout, ASK gets its status and CHECK gets the bet. */
internal enum class Step { SEND, ASK, CHECK }

internal enum class Action { COMMITTED, REJECTED, FAILED, POLL, WAIT, RETRY, CHECK, SEND }

internal enum class PushAction { DROP, APPLY, SNAPSHOT }

internal fun JsonObject.text(name: String) = (this[name] as? JsonPrimitive)?.takeIf { it.isString }?.content

internal fun JsonObject.part(name: String) = this[name] as? JsonObject

internal val JsonObject.betVersion get() = (this["bet_version"] as? JsonPrimitive)?.longOrNull

internal val JsonObject.isTransfer get() = text("type").orEmpty().startsWith("transfer.")

internal val JsonObject.isPrice get() = text("type") == "bet.indicative"

/** Returns the engine's result, if the response has one whose [idField] is [id]. */
internal fun Answer.resultFor(idField: String, id: String): JsonObject? = when (status) {
    200, 202 -> body
    409 -> body.part("result")
    else -> null
}?.takeIf { it.text(idField) == id }

/**
 * Whether the gateway rejected the only request that was sent. An error with no reason may come
 * from a proxy, and an earlier request may have arrived.
 */
private fun Answer.neverReachedEngine(sentBefore: Boolean) =
    !sentBefore && status in setOf(400, 401, 403, 404, 413) && body.text("reason") != null

/**
 * Decides what follows a response. [sentBefore] is true if an earlier request with this key may
 * have arrived.
 */
internal fun decide(step: Step, answer: Answer, key: String, sentBefore: Boolean): Action {
    val (status, body) = answer
    if (step == Step.CHECK) {
        if (status != 200 || body.betVersion == null) return Action.RETRY
        val tap = body.part("pending")?.takeIf { it.text("order_id") == null }
        return if (tap?.text("idempotency_key") == key) Action.POLL else Action.SEND
    }
    val result = answer.resultFor("idempotency_key", key)
    when (result?.text("status")) {
        "committed" -> return Action.COMMITTED
        "rejected" -> return Action.REJECTED
        "pending" -> return if (result.text("due_at") != null) Action.POLL else Action.WAIT
    }
    val reason = body.text("reason")
    return when {
        step == Step.ASK -> if (status == 404 && reason == "operation_not_found") Action.CHECK else Action.RETRY
        status == 422 && reason == "idempotency_key_reused" -> Action.FAILED
        answer.neverReachedEngine(sentBefore) -> Action.FAILED
        else -> Action.RETRY
    }
}

/** Returns the final phase of a placement or a cancel, or null if it must be sent again. */
internal fun decideOrder(answer: Answer, orderId: String, sentBefore: Boolean): OrderPhase? {
    val result = answer.resultFor("order_id", orderId)
    return when {
        result?.text("status") == "rejected" -> OrderPhase.REJECTED
        result?.text("status") == "applied" && result.part("order") != null -> OrderPhase.APPLIED
        answer.neverReachedEngine(sentBefore) -> OrderPhase.FAILED
        else -> null
    }
}

/** Whether an order in this state proves that the placement or the cancel was processed. */
internal fun endsRequest(isCancel: Boolean, state: String) = !isCancel || state !in setOf("working", "partially_filled")

internal fun decidePush(known: Long?, frame: JsonObject): PushAction {
    val version = frame.betVersion
    if (version == null || frame.text("bet_id") == null) return PushAction.DROP
    // A transfer has the version of the event that it pays, which may be old.
    if (frame.isTransfer) return PushAction.SNAPSHOT
    if (frame.part(if (frame.isPrice) "indicative" else "bet") == null) return PushAction.DROP
    val expected = (known ?: return PushAction.SNAPSHOT) + if (frame.isPrice) 0 else 1
    return when {
        version < expected -> PushAction.DROP
        version == expected -> PushAction.APPLY
        else -> PushAction.SNAPSHOT
    }
}

internal fun isOutdated(known: Long?, version: Long) = known != null && version < known
