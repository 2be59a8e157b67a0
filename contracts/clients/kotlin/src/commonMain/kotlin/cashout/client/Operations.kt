package cashout.client

import kotlinx.coroutines.Deferred
import kotlinx.coroutines.async
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.update
import kotlinx.coroutines.launch
import kotlinx.serialization.Serializable
import kotlinx.serialization.json.JsonObject
import kotlin.time.Duration.Companion.seconds

/**
 * How many extra polls follow the in-play delay, while the engine may be waiting for a fresh price.
 */
private const val POLLS_PAST_DELAY = 30

private val FINAL_PHASES = mapOf(Action.COMMITTED to Phase.COMMITTED, Action.REJECTED to Phase.REJECTED)
private val FINAL_EVENTS = mapOf("cashout.committed" to Phase.COMMITTED, "cashout.rejected" to Phase.REJECTED)

@Serializable
private class CashoutBody(val offerToken: String, val accept: Accept, val minAmount: Amount?)

/** Sends each cashout and retries until it has a result. A bet has one cashout at a time. */
internal class Operations(private val session: Session, private val onFinal: (betId: String) -> Unit) {
    /** The cashouts that are being sent, by bet id. */
    private val running = mutableMapOf<String, Deferred<Operation>>()

    /** The cashouts that have ended, by idempotency key. */
    private val finished = mutableMapOf<String, Operation>()
    private val current get() = session.state.value.operations

    /** Starts the cashout, unless the bet has an unfinished one or this offer has been answered. */
    fun start(command: Command) {
        val earlier = current[command.offer.betId]
        val isRepeat = earlier?.phase != Phase.FAILED && earlier?.command?.offer == command.offer
        if (!isRepeat && earlier?.phase?.isFinal != false) run(command, Phase.CONFIRMING) { saveAndSend(command) }
    }

    suspend fun outcome(betId: String) = running[betId]?.await() ?: current[betId]

    /** Resumes the requests that an earlier run saved and did not finish. */
    suspend fun restore() {
        for (command in loadUnfinished().orEmpty()) {
            val shown = current[command.offer.betId]
            if (shown == null || shown.phase == Phase.FAILED) resume(command)
        }
    }

    fun retry(betId: String) {
        current[betId]?.takeIf { it.phase == Phase.UNKNOWN }?.let { resume(it.command) }
    }

    /** Asks once for the status of each unknown cashout, without resending it. */
    suspend fun lookUp() {
        for ((command) in current.values.filter { it.phase == Phase.UNKNOWN }) {
            val answer = call(Step.ASK, command)
            FINAL_PHASES[decide(Step.ASK, answer, command.key, sentBefore = true)]?.let { finish(command, it, answer) }
        }
    }

    /** Finishes the bet's cashout if this event is its outcome, even if the response was lost. */
    fun onFrame(frame: JsonObject) {
        val phase = FINAL_EVENTS[frame.text("type")] ?: return
        val command = current[frame.text("bet_id")]?.command ?: return
        // An event with an order id is about a standing order's step, even if its key matches.
        if (frame.text("idempotency_key") == command.key && frame.text("order_id") == null) {
            finish(Operation(command, phase, frame.read(), frame.text("reason")))
        }
    }

    fun dismiss(betId: String) {
        if (current[betId]?.phase?.isFinal == true) session.state.update { it.copy(operations = it.operations - betId) }
    }

    private fun run(command: Command, phase: Phase, work: suspend () -> Operation) {
        running[command.offer.betId] = session.scope.async { work() }
        show(Operation(command, phase))
    }

    private fun resume(command: Command) = run(command, Phase.CHECKING) { sendWithRetries(command, Step.ASK) }

    private suspend fun loadUnfinished() = session.load<Command>()?.filter { it.key !in finished }

    private suspend fun saveAndSend(command: Command): Operation {
        val saved = loadUnfinished()
        saved?.find { it.offer.betId == command.offer.betId }?.let { earlier ->
            show(Operation(earlier, Phase.CHECKING))
            return sendWithRetries(earlier, Step.ASK)
        }
        if (saved == null || !session.save(command.key, json.encodeToString(command))) {
            return fail(command, STORAGE_FAILED)
        }
        return sendWithRetries(command, Step.SEND)
    }

    private suspend fun sendWithRetries(command: Command, first: Step): Operation {
        var step = first
        var sentBefore = first != Step.SEND
        var failures = 0
        var polls = 0
        while (command.key !in finished) {
            val answer = call(step, command)
            if (command.key in finished) break
            val action = decide(step, answer, command.key, sentBefore)
            sentBefore = true
            step = Step.ASK
            when (action) {
                Action.COMMITTED, Action.REJECTED -> return finish(command, FINAL_PHASES.getValue(action), answer)

                Action.FAILED -> return fail(command, answer.body.text("reason"))

                Action.CHECK -> step = Step.CHECK

                Action.SEND -> step = Step.SEND

                Action.POLL -> {
                    if (++polls > command.offer.delaySeconds + POLLS_PAST_DELAY) break
                    show(Operation(command, Phase.DELAYED, resultIn(answer, command)))
                    delay(1.seconds)
                }

                Action.WAIT, Action.RETRY -> {
                    if (session.retry.isSpent(++failures, answer)) break
                    show(Operation(command, if (action == Action.WAIT) Phase.CONFIRMING else Phase.CHECKING))
                    session.backOff(failures, answer.retryAfter)
                }
            }
        }
        return finished[command.key] ?: show(Operation(command, Phase.UNKNOWN))
    }

    private suspend fun call(step: Step, command: Command): Answer {
        val (key, offer, accept, minAmount) = command
        val body = json.encodeToString(CashoutBody(offer.offerToken, accept, minAmount))
        return when (step) {
            Step.SEND -> session.transport.request("POST", betPath(offer.betId, "cashouts"), body, key)
            Step.ASK -> session.transport.request("GET", betPath(offer.betId, "cashouts", key))
            Step.CHECK -> session.transport.request("GET", betPath(offer.betId))
        }
    }

    private fun resultIn(answer: Answer, command: Command) =
        answer.resultFor("idempotency_key", command.key)?.read<CashoutResult>()

    private fun finish(command: Command, phase: Phase, answer: Answer) =
        finish(Operation(command, phase, resultIn(answer, command), answer.body.text("reason")))

    /**
     * Removes the saved request before reporting it as failed. Otherwise a restart would send it.
     */
    private suspend fun fail(command: Command, reason: String?): Operation {
        session.remove(command.key)
        return finish(Operation(command, Phase.FAILED, reason = reason))
    }

    private fun finish(operation: Operation): Operation = finished.getOrPut(operation.command.key) {
        session.scope.launch { session.remove(operation.command.key) }
        onFinal(operation.command.offer.betId)
        show(operation)
    }

    private fun show(operation: Operation): Operation {
        val betId = operation.command.offer.betId
        if (operation.phase.isFinal || operation.phase == Phase.UNKNOWN) running -= betId
        session.state.update { it.copy(operations = it.operations + (betId to operation)) }
        return operation
    }
}
