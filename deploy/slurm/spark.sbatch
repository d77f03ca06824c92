#!/usr/bin/env bash
#SBATCH --job-name=alchemist
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --mem=32G
#SBATCH --time=01:00:00
#
# Runs a Spark application beside an Alchemist server. Each task of the allocation is a rank, and
# each node has a Spark executor on the same cores, since an idle rank uses none.
#
#   sbatch [OPTIONS] deploy/slurm/spark.sbatch [SPARK-SUBMIT OPTIONS] job.py [ARGUMENTS]
#
# Every node must see the installation and the current folder. The logs go to alchemist-JOBID there.
set -euo pipefail

# A node needs room for its ranks, its executor and, on the first, Spark's driver and master.
rank_memory=${RANK_MEMORY:-2G}
executor_memory=${EXECUTOR_MEMORY:-10g}

die() {
  echo "spark.sbatch: $*" >&2
  exit 1
}
[ $# -gt 0 ] || die "name the application, as for spark-submit"
[ -n "${SLURM_NTASKS_PER_NODE:-}" ] || die "submit this with sbatch and --ntasks-per-node"
command -v alchemist >/dev/null ||
  die "put alchemist on PATH: activate its environment, or submit through scripts/env"
SPARK_HOME=${SPARK_HOME:-$(find_spark_home.py 2>/dev/null)} ||
  die "set SPARK_HOME, or install PySpark in Alchemist's environment"
export SPARK_HOME

nodes=$SLURM_JOB_NUM_NODES
threads=${SLURM_CPUS_PER_TASK:-1}
cores=$((SLURM_NTASKS_PER_NODE * threads))
port=$((20000 + SLURM_JOB_ID % 10000))
master=spark://$HOSTNAME:$port
run=$PWD/alchemist-$SLURM_JOB_ID
# Steps share the allocation's cores, and do not inherit --cpus-per-task by themselves.
export SLURM_OVERLAP=1 SRUN_CPUS_PER_TASK=$threads

# The last to start is the first to stop.
services=()
finish() {
  local pid
  for pid in "${services[@]}"; do
    kill "$pid" 2>/dev/null || true
    wait "$pid" || true
  done
  rm -rf "$run/spark.conf" "$run/state"
}
mkdir --mode=700 "$run"
trap finish EXIT

# await NAME PID COMMAND...: returns once COMMAND succeeds, unless the process ends first.
await() {
  until "${@:3}" 2>/dev/null; do
    kill -0 "$2" 2>/dev/null || die "the $1 did not start: $(tail "$run/$1.log")"
    sleep 0.2
  done
}
listens() { : <>"/dev/tcp/$1/$2"; }

launcher_options=()
if [[ ${ALCHEMIST_MPIRUN:-} == *srun ]]; then
  launcher_options=(--input=0 --kill-on-bad-exit)
fi
alchemist start --connection-file "$run/al.json" --listen 0.0.0.0 --tls \
  --workers $((nodes * SLURM_NTASKS_PER_NODE)) --threads "$threads" --memory "$rank_memory" \
  --data-dir "$PWD" --state-dir "${STATE_DIR:-$run/state}" \
  -- "${launcher_options[@]}" &>"$run/server.log" &
server=$!
services=("$server" "${services[@]}")

# Without a secret, anyone on the cluster could run code as you through Spark's master.
cat >"$run/spark.conf" <<END
spark.authenticate true
spark.authenticate.secret $(od --address-radix=n --format=x8 --read-bytes=32 /dev/urandom | tr -d ' \n')
spark.network.crypto.enabled true
spark.master.rest.enabled false
spark.ui.killEnabled false
spark.master $master
spark.cores.max $((nodes * cores))
spark.executor.memory $executor_memory
spark.scheduler.minRegisteredResourcesRatio 1
spark.alchemist.server $run/al.json
END
settings=(--properties-file "$run/spark.conf")

SPARK_DAEMON_JAVA_OPTS="-Dspark.port.maxRetries=0 ${SPARK_DAEMON_JAVA_OPTS:-}" \
  "$SPARK_HOME/bin/spark-class" org.apache.spark.deploy.master.Master "${settings[@]}" \
  --host "$HOSTNAME" --port "$port" --webui-port 0 &>"$run/master.log" &
services=("$!" "${services[@]}")
await master "$!" listens "$HOSTNAME" "$port"

# The executors' own logs are under work/.
srun --ntasks="$nodes" --ntasks-per-node=1 --cpus-per-task="$cores" --mpi=none --label \
  "$SPARK_HOME/bin/spark-class" org.apache.spark.deploy.worker.Worker "${settings[@]}" \
  --cores "$cores" --memory "$executor_memory" --work-dir "$run/work" --webui-port 0 \
  "$master" &>"$run/workers.log" &
services=("$!" "${services[@]}")
await server "$server" test -e "$run/al.json"

"$SPARK_HOME/bin/spark-submit" "${settings[@]}" "$@"
