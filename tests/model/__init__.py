"""A reference model: was a payment allowed, and what is the most that it could be?

It is written from the docs and imports nothing of the engine. It reads the input topics in Kafka's
order. Where the docs leave the engine a choice, such as whether it has seen the last three seconds
of prices, it allows whichever pays most.
"""
