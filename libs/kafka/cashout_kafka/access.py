"""Asking the brokers which rights we lack. It publishes nothing and joins no group."""

from contextlib import suppress

from cashout_connection.settings import KafkaSettings
from cashout_kafka.cluster import Cluster
from cashout_kafka.errors import KafkaDownError, MissingRightError
from cashout_kafka.rights import Right, rights_of

# Kafka's code for each operation, which is also its bit in a set of authorized operations.
_CODES = {"Read": 3, "Write": 4, "Describe": 8, "DescribeConfigs": 10}


async def missing_rights(settings: KafkaSettings, role: str) -> list[Right]:
    """Return the role's rights that the user in `settings` lacks. Raises `KafkaDownError`.

    It reports only what the broker tells us. So it cannot check Create or a right on the cluster,
    and before Kafka 2.8 it finds only the topics that the user may not even describe.
    """
    async with Cluster(settings) as cluster:
        return await _missing(cluster, rights_of(settings, role))


class RightsCheck:
    """Makes a service not ready while it lacks a right, even one that it has not yet needed."""

    def __init__(self, settings: KafkaSettings, role: str) -> None:
        self._cluster = Cluster(settings)
        self._rights = rights_of(settings, role)
        self._missing: list[Right] = []

    async def run_pass(self) -> None:
        with suppress(KafkaDownError):  # The service's other loops report an outage.
            self._missing = await _missing(self._cluster, self._rights)
        if self._missing:
            raise MissingRightError(*self._missing)

    async def close(self) -> None:
        await self._cluster.close()


async def _missing(cluster: Cluster, rights: list[Right]) -> list[Right]:
    ask = {"topic": cluster.topic_operations, "group": cluster.group_operations}
    rights = [right for right in rights if right.resource in ask and right.operation in _CODES]
    resources = {(right.resource, right.name) for right in rights}
    allowed = {(resource, name): await ask[resource](name) for resource, name in resources}
    return [right for right in rights if _lacks(allowed[right.resource, right.name], right)]


def _lacks(allowed: int | None, right: Right) -> bool:
    if allowed is None:
        return True
    # Describing it succeeded, so that bit must be set. If it is not, this broker reports no bits.
    return bool(allowed >> _CODES["Describe"] & 1 and not allowed >> _CODES[right.operation] & 1)
