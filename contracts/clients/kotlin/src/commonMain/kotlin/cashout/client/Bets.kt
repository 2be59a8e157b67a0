package cashout.client

import io.ktor.http.encodeURLParameter
import kotlinx.coroutines.flow.update
import kotlinx.coroutines.launch
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.encodeToJsonElement
import kotlinx.serialization.json.jsonObject

/** Keeps the account's bets current. Pushed frames can be missed, so snapshots correct them. */
internal class Bets(
    private val session: Session,
    private val onChanged: () -> Unit,
    private val onFetchFailed: () -> Unit,
) {
    /** The bets being fetched, and whether each must be fetched again afterwards. */
    private val fetching = mutableMapOf<String, Boolean>()

    /** Counts frames, to tell whether a price or a transfer arrived during a request. */
    private var frameCount = 0L
    private val lastPrice = mutableMapOf<String, Long>()
    private val lastTransfer = mutableMapOf<String, Long>()

    /** Frames kept until the list of bets arrives: each bet's last price and last other frame. */
    private val deferred = mutableMapOf<Pair<String, Boolean>, JsonObject>()
    private val current get() = session.state.value.bets

    fun onFrame(frame: JsonObject, listIsDue: Boolean) {
        val betId = frame.text("bet_id") ?: return
        val bet = current[betId]
        deferred -= betId to frame.isPrice
        val action = decidePush(bet?.betVersion, frame)
        if (action == PushAction.DROP) return
        if (frame.isTransfer) lastTransfer[betId] = ++frameCount
        if (action == PushAction.SNAPSHOT && listIsDue) {
            deferred[betId to frame.isPrice] = frame
            return
        }
        val next = bet?.takeIf { action == PushAction.APPLY }?.after(frame)?.also(::store)
        if (next != null && frame.isPrice) lastPrice[betId] = ++frameCount else refresh(betId)
    }

    fun refresh(betId: String) {
        if (fetching.put(betId, true) != null) return
        session.scope.launch {
            while (fetching.put(betId, false) == true) {
                val framesBefore = frameCount
                val answer = session.transport.request("GET", betPath(betId))
                val bet = answer.body.read<Bet>()?.takeIf { answer.status == 200 && it.betId == betId }
                if (bet == null) {
                    onFetchFailed()
                    break
                }
                store(merge(bet, framesBefore))
            }
            fetching -= betId
        }
    }

    /** Fetches every page of bets. If a request fails, returns its response. */
    suspend fun reconcile(): Answer? {
        val framesBefore = frameCount
        val startedAt = session.clock.markNow()
        val snapshots = mutableListOf<Bet>()
        var cursor: String? = ""
        while (cursor != null) {
            val answer = session.transport.request("GET", "/v1/bets?limit=200&cursor=${cursor.encodeURLParameter()}")
            snapshots += answer.body["bets"]?.read<List<Bet>>()?.takeIf { answer.status == 200 } ?: return answer
            cursor = answer.body.text("next_cursor")
        }
        if (snapshots.any {
                it.betVersion > (current[it.betId] ?: it).betVersion
            }
        ) {
            session.log("snapshot_differs", null)
        }
        val listed = snapshots.associate { it.betId to merge(it, framesBefore) }
        session.state.update { it.copy(bets = it.bets - listed.keys + listed, lastReconciledAt = startedAt) }
        onChanged()
        deferred.values.toList().forEach { onFrame(it, listIsDue = false) }
        return null
    }

    /** Combines a fetched snapshot with anything newer that was pushed during the request. */
    private fun merge(snapshot: Bet, framesBefore: Long): Bet {
        val known = current[snapshot.betId]
        if (known == null || known.betVersion < snapshot.betVersion) return snapshot
        if (isOutdated(known.betVersion, snapshot.betVersion)) return known
        // Transfers and prices do not change the version and are pushed only once, so keep any that
        // arrived during the request.
        val transferred = (lastTransfer[known.betId] ?: 0) > framesBefore
        val repriced = (lastPrice[known.betId] ?: 0) > framesBefore && known.indicative != Indicative()
        val next = if (transferred) snapshot.copy(wallet = known.wallet) else snapshot
        return if (repriced) next.copy(indicative = known.indicative, legs = known.legs) else next
    }

    private fun store(bet: Bet) {
        val entry = mapOf(bet.betId to bet)
        session.state.update { it.copy(bets = if (bet.betId in it.bets) it.bets + entry else entry + it.bets) }
        onChanged()
    }
}

/**
 * Applies an event, and clears the values that it may have made stale until the bet is read again.
 */
private fun Bet.after(frame: JsonObject): Bet? {
    val before = json.encodeToJsonElement(this).jsonObject
    if (frame.isPrice) return JsonObject(before + frame.filterKeys { it == "indicative" || it == "legs" }).read()
    val next = JsonObject(before + frame.part("bet").orEmpty()).read<Bet>()
    return next?.copy(
        betVersion = betVersion + 1,
        indicative = Indicative(),
        stakeRange = null,
        pending = pending.takeUnless { frame.text("type").orEmpty().startsWith("cashout.") },
        wallet = wallet.takeUnless { next.cashoutPaid != cashoutPaid || next.settlementPaid != settlementPaid },
    )
}
