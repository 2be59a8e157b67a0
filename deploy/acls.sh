#!/bin/sh
# Grants each of Cashout's users the Kafka rights that it needs, and no others. Safe to run again.
#
#   deploy/acls.sh --bootstrap-server kafka:9093 --command-config admin.properties
#
# The arguments go to Kafka's own tool. These variables may be set:
#
#   KAFKA_ACLS            the tool (kafka-acls.sh)
#   CASHOUT_TOPIC_PREFIX  as the services have it (cashout)
#   PRINCIPAL             the users' name, with %s for the role (User:cashout-%s)
set -eu

prefix=${CASHOUT_TOPIC_PREFIX:-cashout}
all="markets controls quote-requests quotes commands bulk results events transfers dead-letters"
all="$all journal"

grants() {
    cat <<END
quote     Read             topic    events markets controls quote-requests
quote     Write            topic    quotes results controls dead-letters
quote     Read             group    quote quote-markets quote-controls
commit    Read             topic    events journal commands bulk
commit    Write            topic    journal events results dead-letters
commit    Read             group    commit commit-bulk
notifier  Read             topic    events quotes
notifier  Write            topic    transfers dead-letters
notifier  Read             group    notifier notifier-offers
gateway   Read             topic    events results quotes transfers
gateway   Write            topic    quote-requests commands controls
gateway   Describe         group    commit
feed      Write            topic    markets
migrate   Create           topic    $all
migrate   Describe         topic    $all
migrate   DescribeConfigs  cluster
operator  Read             topic    events journal results dead-letters
operator  Write            topic    commands bulk markets quote-requests
operator  Describe         topic    $all
operator  DescribeConfigs  topic    $all
END
}

grants | while read -r role operation resource names; do
    (
        for name in $names; do set -- "$@" "--$resource" "$prefix.$name"; done
        [ "$resource" != cluster ] || set -- "$@" --cluster
        principal=$(printf "${PRINCIPAL:-User:cashout-%s}" "$role")
        "${KAFKA_ACLS:-kafka-acls.sh}" "$@" --add --allow-principal "$principal" \
            --operation "$operation" </dev/null
    )
done
