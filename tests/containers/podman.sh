# Runs its arguments with a private Podman at DOCKER_HOST, which has the stand-in images.
# __main__.py starts it in new namespaces, and names its downloads in the environment.
set -euo pipefail
((BASHPID == 1)) || { echo "Run this through make test-containers." >&2; exit 1; }

# All that Podman stores is in memory, and only these namespaces see it.
mkdir -p /var/lib/containers
for folder in /run /dev/shm /var/lib/containers; do
  mount -t tmpfs tmpfs "$folder"
done
ip link set lo up

export CONTAINERS_CONF=/run/containers.conf
cat > "$CONTAINERS_CONF" << END
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
image_copy_tmp_dir = "/run"
[network]
network_backend = "netavark"
network_config_dir = "/run/networks"
END

stand_in() {
  local name=$1 tag=$2
  podman build --quiet --pull=never --layers=false --format docker --tag "docker.io/$tag" \
    --file "$name.Dockerfile" "${@:3}" . > /dev/null
}
(
  echo "Building the stand-in images ..."
  cd "$(dirname "$0")/stand-ins"
  tar -C "$DEBIAN" -c . | podman import --quiet - localhost/debian > /dev/null
  stand_in python "library/python:$PYTHON_VERSION-slim" \
    --volume "$PYTHON:/from/python:ro" --volume "$WHEELS:/from/wheels:ro"
  stand_in postgres "library/postgres:$POSTGRES_VERSION" \
    --volume "$POSTGRES:/from/postgres:ro" --build-arg "PREFIX=$POSTGRES"
  stand_in kafka "apache/kafka:$KAFKA_VERSION" --volume "$JAVA:/from/java:ro" \
    --volume "$BROKER_JARS:/from/broker:ro" --volume "$TOOL_JARS:/from/tools:ro"
)

export DOCKER_HOST=unix:///run/podman.sock
podman system service --time 0 "$DOCKER_HOST" 2> >(grep -v -e systemd -e syslog >&2) &
until [[ -S /run/podman.sock ]]; do kill -0 $!; sleep 0.1; done

# Podman leaves it to systemd to run health checks, and there is none here.
while sleep 3; do
  podman ps --quiet --filter health=starting | xargs -r -n 1 -P 0 podman healthcheck run || true
done &> /dev/null &

# Ryuk is the container that tidies up after testcontainers. The namespaces do that here.
TESTCONTAINERS_RYUK_DISABLED=true "$@"
