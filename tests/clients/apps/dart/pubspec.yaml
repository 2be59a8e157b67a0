name: app
publish_to: none

environment:
  sdk: ^3.8.0

dependencies:
  cashout_client:
    path: ../cashout_client
