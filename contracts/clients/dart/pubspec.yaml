name: cashout_client
description: A client of the Cashout gateway for Flutter, which pays a cashout at most once.
version: 0.2.0

environment:
  sdk: ^3.8.0
