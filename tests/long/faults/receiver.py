"""A webhook endpoint. Its moods are "well", "fails", "hangs" and "hangs up"."""

from tests.long.faults.endpoint import Endpoint


class Receiver(Endpoint):
    def __init__(self, on_delivery):
        super().__init__()
        self._on_delivery = on_delivery

    async def answer(self, _method, _path, body, reader):
        mood = self.mood
        self.calls[mood] += 1
        if mood == "well":
            self._on_delivery(body)
        elif mood == "hangs":
            await reader.read()
        return {"well": (200, b""), "fails": (500, b"")}.get(mood)
