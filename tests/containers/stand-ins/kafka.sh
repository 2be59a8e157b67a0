# The real image calls this same class of Kafka's, which turns the KAFKA_ variables into
# server.properties and formats the storage. It too has a fixed cluster id by default.
set -euo pipefail
export CLUSTER_ID=${CLUSTER_ID:-stand-in-for-kafka-000}

if ! said=$(java kafka.docker.KafkaDockerWrapper setup -D /etc/kafka/docker \
  -M /mnt/shared/config -F /opt/kafka/config 2>&1); then
  echo "$said"
  [[ $said == *"already formatted"* ]]
fi
exec java -Xms1G -Xmx1G -Dlog4j2.level=INFO kafka.Kafka /opt/kafka/config/server.properties
