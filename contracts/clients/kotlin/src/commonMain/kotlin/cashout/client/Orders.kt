package cashout.client

import kotlinx.coroutines.Deferred
import kotlinx.coroutines.async
import kotlinx.coroutines.flow.update
import kotlinx.coroutines.launch

/** Places and cancels standing orders, and resends each request until it is answered. */
internal class Orders(private val session: Session, private val onAnswered: (betId: String) -> Unit) {
    // Both maps are keyed by the command's key.
    private val running = mutableMapOf<String, Deferred<OrderRequest>>()
    private val finished = mutableMapOf<String, OrderRequest>()
    private val current get() = session.state.value.orderRequests

    /** Places an order, unless the bet has an unanswered placement. */
    suspend fun place(command: OrderCommand): OrderRequest {
        val earlier = current.values.find { it.command.placesOn(command.betId) && !it.phase.isAnswered }
        return outcome(earlier ?: run(command) { saveAndPlace(command) })
    }

    /** Cancels an order, even an unanswered one. The engine ignores a placement that is late. */
    suspend fun cancel(command: OrderCommand): OrderRequest {
        val earlier = current[command.orderId]?.takeUnless { it.phase.isAnswered }
        if (earlier?.command == command) return outcome(retry(earlier))
        finished -= command.key
        return outcome(
            run(command) {
                // It is sent even if saving fails: a full disk must not stop a customer from cancelling.
                session.save(command.key, json.encodeToString(command))
                sendWithRetries(command, sentBefore = earlier != null)
            },
        )
    }

    suspend fun outcome(request: OrderRequest) = running[request.command.key]?.await() ?: request

    fun retry(request: OrderRequest) = if (request.phase == OrderPhase.UNKNOWN) resume(request.command) else request

    /** Resumes the requests that an earlier run saved and did not finish. */
    suspend fun restore() = loadUnfinished().orEmpty().forEach { if (it.orderId !in current) resume(it) }

    fun dismiss(orderId: String) {
        if (current[orderId]?.phase?.isAnswered ==
            true
        ) {
            session.state.update { it.copy(orderRequests = it.orderRequests - orderId) }
        }
    }

    /** Finishes and dismisses each request whose outcome is already in its bet's orders. */
    fun dismissShown() {
        val bets = session.state.value.bets
        for ((command) in current.values) {
            val order = bets[command.betId]?.orders?.find { it.orderId == command.orderId }
            if (order == null || !endsRequest(command.isCancel, order.state)) continue
            if (!command.isCancel && order.state == "rejected") {
                finish(OrderRequest(command, OrderPhase.REJECTED, order, order.reason, order.cause))
            } else {
                finish(OrderRequest(command, OrderPhase.APPLIED, order))
            }
            dismiss(command.orderId)
        }
    }

    private fun OrderCommand.placesOn(betId: String) = !isCancel && this.betId == betId

    private fun run(command: OrderCommand, work: suspend () -> OrderRequest): OrderRequest {
        running[command.key] = session.scope.async { work() }
        return show(OrderRequest(command, if (command.isCancel) OrderPhase.PENDING_CANCEL else OrderPhase.PENDING_NEW))
    }

    private fun resume(command: OrderCommand) = run(command) { sendWithRetries(command, sentBefore = true) }

    /** Loads the saved requests, except placements that have been cancelled. */
    private suspend fun loadUnfinished(): List<OrderCommand>? {
        val saved = session.load<OrderCommand>()
        return saved?.filter { it.key !in finished && (it.isCancel || !isCancelled(it, saved)) }
    }

    private fun isCancelled(placement: OrderCommand, saved: List<OrderCommand>) =
        placement.copy(terms = null).let { it in saved || it.key in running }

    private suspend fun saveAndPlace(command: OrderCommand): OrderRequest {
        val saved = loadUnfinished()
        // Another process may have saved a placement, or `restore` may have just found one.
        saved?.find { it.placesOn(command.betId) }?.let { earlier ->
            finish(OrderRequest(command, OrderPhase.FAILED))
            dismiss(command.orderId)
            return outcome(current[earlier.orderId] ?: resume(earlier))
        }
        if (saved == null || !session.save(command.key, json.encodeToString(command))) {
            session.remove(command.key)
            return finish(OrderRequest(command, OrderPhase.FAILED, reason = STORAGE_FAILED))
        }
        return sendWithRetries(command, sentBefore = false)
    }

    private suspend fun sendWithRetries(command: OrderCommand, sentBefore: Boolean): OrderRequest {
        val (betId, orderId, terms) = command
        val method = if (command.isCancel) "DELETE" else "PUT"
        val body = terms?.let { json.encodeToString(it) }
        var failures = 0
        while (isAwaited(command)) {
            val answer = session.transport.request(method, betPath(betId, "orders", orderId), body)
            decideOrder(answer, orderId, sentBefore || failures > 0)?.let { phase ->
                if (phase == OrderPhase.FAILED) session.remove(command.key) // Otherwise a restart would send it.
                val order = answer.resultFor("order_id", orderId)?.part("order")?.read<Order>()
                return finish(
                    OrderRequest(command, phase, order, answer.body.text("reason"), answer.body.text("cause")),
                )
            }
            if (session.retry.isSpent(++failures, answer)) break
            session.backOff(failures, answer.retryAfter)
        }
        val unknown = OrderRequest(command, OrderPhase.UNKNOWN)
        return if (isAwaited(command)) show(unknown) else finished[command.key] ?: unknown
    }

    private fun isAwaited(command: OrderCommand) =
        current[command.orderId]?.command == command && command.key !in finished

    private fun finish(request: OrderRequest): OrderRequest = finished.getOrPut(request.command.key) {
        val command = request.command
        session.scope.launch {
            // Remove the placement first. If it outlived its cancel, a restart would resend it.
            val endsPlacement = command.isCancel && request.order != null
            if (!endsPlacement || session.remove(placementKey(command.orderId))) session.remove(command.key)
        }
        onAnswered(command.betId)
        if (isAwaited(command)) show(request) else request
    }

    private fun show(request: OrderRequest): OrderRequest {
        session.state.update { it.copy(orderRequests = it.orderRequests + (request.command.orderId to request)) }
        return request
    }
}
