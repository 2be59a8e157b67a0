package cashout.client

import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.boolean
import kotlinx.serialization.json.double
import kotlinx.serialization.json.int
import kotlinx.serialization.json.jsonArray
import kotlinx.serialization.json.jsonObject
import kotlinx.serialization.json.jsonPrimitive
import kotlinx.serialization.json.long
import kotlinx.serialization.json.longOrNull
import org.junit.jupiter.api.DynamicTest.dynamicTest
import org.junit.jupiter.api.TestFactory
import java.io.File
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.time.Duration.Companion.milliseconds

class DecisionsTest {
    private val vectors = parseObject(File("../../vectors/client-decisions.json").readText())

    private fun JsonObject.field(name: String) = getValue(name).jsonPrimitive

    private val JsonObject.answer get() = Answer(field("status").int, getValue("body").jsonObject)

    private fun cases(section: String, expected: String, actual: JsonObject.() -> Any) =
        vectors.getValue(section).jsonArray.map { it.jsonObject }.map {
            dynamicTest(it.field("rule").content) {
                assertEquals(it.field(expected).content, it.actual().toString().lowercase())
            }
        }

    @TestFactory
    fun answers() = cases("answers", "action") {
        decide(Step.valueOf(field("step").content.uppercase()), answer, "k1", field("sent_before").boolean)
    }

    @TestFactory
    fun orders() = cases("orders", "action") { decideOrder(answer, "o1", field("sent_before").boolean) ?: "retry" }

    @TestFactory
    fun shown() = cases("shown", "shown") { endsRequest(text("command") == "cancel", field("state").content) }

    @TestFactory
    fun pushes() = cases("pushes", "action") { decidePush(field("known").longOrNull, getValue("frame").jsonObject) }

    @TestFactory
    fun snapshots() = cases("snapshots", "action") {
        if (isOutdated(field("known").longOrNull, field("version").long)) "drop" else "apply"
    }

    @TestFactory
    fun backoff() = cases("backoff", "wait_ms") {
        RetryPolicy().backoff(
            field("failures").int,
            field("random").double,
            field("retry_after_ms").int.milliseconds,
        ).inWholeMilliseconds
    }

    @Test
    fun `an amount is decimal text and nothing else`() {
        for (text in listOf("", "7,60", "1e3", "NaN", "7.", " 7")) {
            assertFailsWith<IllegalArgumentException> {
                Amount(text)
            }
        }
    }
}
