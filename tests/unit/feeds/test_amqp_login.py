"""The feed patches aiormq's login. This fails if an upgrade of aiormq goes round the patch."""

import asyncio

import pytest
from aiormq import spec
from aiormq.auth import PlainAuth
from pamqp import frame

from cashout_feed.common.changes import FeedError
from cashout_feed.common.settings import Settings
from cashout_feed.uof.subscriber import UofSubscriber
from cashout_local.stack.ports import HOST


async def test_the_token_is_the_user_and_the_password_is_empty(monkeypatch, caplog):
    monkeypatch.setattr(PlainAuth, "encode", PlainAuth.encode)  # To undo the patch afterwards.
    caplog.set_level("DEBUG")
    logins = []

    async def refuse_login(reader, writer):
        await reader.readexactly(8)  # The protocol's header.
        writer.write(frame.marshal(spec.Connection.Start(mechanisms="PLAIN"), 0))
        logins.append(frame.unmarshal(await reader.read(4096))[2].response)
        writer.write(frame.marshal(spec.Connection.Close(403, "ACCESS_REFUSED", 0, 0), 0))
        writer.close()

    async with await asyncio.start_server(refuse_login, HOST, 0) as server:
        settings = Settings(
            feed="uof",
            uof_token="hunter2",
            uof_amqp_url=f"amqp://{HOST}:{server.sockets[0].getsockname()[1]}",
            database_url=f"postgresql://app@{HOST}/unused",
            kafka_bootstrap="unused:9092",
        )
        subscriber = UofSubscriber(settings, bookmaker_id=1)
        with pytest.raises(FeedError, match="refused CASHOUT_UOF_TOKEN"):
            await subscriber.start()
        await subscriber.stop()
    assert logins == ["\0hunter2\0"]
    assert "hunter2" not in caplog.text
