package cashout.client

import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.flow.update
import kotlinx.coroutines.isActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.withTimeoutOrNull
import kotlinx.coroutines.yield
import kotlinx.serialization.json.JsonObject
import kotlin.time.Duration

private const val UNAUTHORIZED_CLOSE_CODE = 4401

/** Keeps the socket connected, and decides when to fetch all the bets again. */
internal class Sync(private val session: Session, private val reconcileEvery: Duration) {
    private val bets: Bets = Bets(session, onChanged = { orders.dismissShown() }, onFetchFailed = ::requestSnapshot)
    val operations = Operations(session, bets::refresh)
    val orders = Orders(session, bets::refresh)

    /**
     * This channel has an item while an update may have been missed since the last snapshot
     * started.
     */
    private val gap = Channel<Unit>(Channel.CONFLATED)
    private var isSubscribed = false
    private val connection get() = session.state.value.connection

    suspend fun start() {
        if (connection == Connection.STOPPED) {
            show(Connection.CONNECTING)
            session.scope.launch { stayConnected() }
            session.scope.launch { stayReconciled() }
        }
        restore()
    }

    private suspend fun restore() {
        operations.restore()
        orders.restore()
    }

    fun requestSnapshot() {
        if (connection == Connection.LIVE) show(Connection.RECONNECTING)
        gap.trySend(Unit)
    }

    private fun show(connection: Connection) = session.state.update {
        if (session.scope.isActive) it.copy(connection = connection) else it
    }

    private fun onFrame(frame: JsonObject) {
        val type = frame.text("type")
        if (type == "stream.ready") {
            isSubscribed = true
            val state = session.state.value
            state.operations.keys.forEach(operations::retry)
            state.orderRequests.values.forEach(orders::retry)
        }
        if (type == "stream.ready" || type == "stream.resync") requestSnapshot()
        bets.onFrame(frame, listIsDue = connection == Connection.CONNECTING || connection == Connection.RECONNECTING)
        operations.onFrame(frame)
    }

    private suspend fun stayConnected() {
        var failures = 0
        while (true) {
            val openedAt = session.clock.markNow()
            // A transport may call from any thread, so each frame is passed to the client's
            // dispatcher.
            val code = session.transport.listen { session.scope.launch { onFrame(it) } }
            yield() // Handle the socket's last frames before its closing.
            // A socket that is accepted and dropped at once must not reset the backoff.
            failures = if (isSubscribed && openedAt.elapsedNow() > session.retry.cap) 1 else failures + 1
            isSubscribed = false
            show(if (code == UNAUTHORIZED_CLOSE_CODE) Connection.UNAUTHORIZED else Connection.RECONNECTING)
            session.backOff(failures)
        }
    }

    private suspend fun stayReconciled() {
        var failures = 0
        while (true) {
            gap.tryReceive()
            val failure = bets.reconcile()
            if (failure != null) {
                show(if (failure.status == 401) Connection.UNAUTHORIZED else Connection.RECONNECTING)
                session.backOff(++failures, failure.retryAfter)
                continue
            }
            failures = 0
            val missedMore = gap.tryReceive().isSuccess
            if (isSubscribed && !missedMore) show(Connection.LIVE)
            restore()
            session.scope.launch { operations.lookUp() }
            if (!missedMore) withTimeoutOrNull(reconcileEvery) { gap.receive() }
        }
    }
}
