# A server of 3 pods with 4 ranks each, for Kubeflow's MPI Operator. Make its Secret first:
#   openssl rand -hex 32 | kubectl create secret generic alchemist --from-file=token=/dev/stdin
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: alchemist
spec:
  mpiImplementation: MPICH
  slotsPerWorker: 4
  # Rank 0 is then in the launcher's pod, where the probes and the Service find it.
  runLauncherAsWorker: true
  launcherCreationPolicy: WaitForWorkersReady
  sshAuthMountPath: /home/alchemist/.ssh
  runPolicy:
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: OnFailure
      template:
        spec:
          automountServiceAccountToken: false
          securityContext: &user
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: server
              image: &image alchemist:latest
              args:
                - bash
                - -ec
                - |
                  # A new pod's name takes a moment to reach DNS.
                  workers=0
                  while IFS=: read -r host slots; do
                    until getent hosts "$host" >/dev/null; do sleep 1; done
                    workers=$((workers + slots))
                  done <"$HYDRA_HOST_FILE"
                  exec alchemist start --workers "$workers" --connection-file al.json \
                    --listen 0.0.0.0:4000 --http 0.0.0.0:4080 --token-file /run/alchemist/token
              env:
                - {name: ALCHEMIST_LOG_FORMAT, value: json}
              ports:
                - {name: clients, containerPort: 4000}
                - {name: http, containerPort: 4080}
              startupProbe:
                httpGet: &health {path: /healthz, port: http}
                periodSeconds: 2
                failureThreshold: 150
              readinessProbe:
                httpGet: *health
                periodSeconds: 2
              # `start` replaces lost ranks, and the port is closed meanwhile. This gives it time to.
              livenessProbe:
                httpGet: *health
                periodSeconds: 10
                failureThreshold: 30
              # The ranks take their threads and memory from these limits.
              resources: &resources
                limits: {cpu: "4", memory: 16Gi}
              securityContext: &confined
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: token, mountPath: /run/alchemist, readOnly: true}
                - {name: shared-memory, mountPath: /dev/shm}
          volumes:
            - name: token
              secret: {secretName: alchemist}
            # MPI may need more than a container's 64 MiB.
            - &shared-memory
              name: shared-memory
              emptyDir: {medium: Memory}
    Worker:
      replicas: 2
      restartPolicy: OnFailure
      template:
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          containers:
            - name: ranks
              image: *image
              args: [/usr/sbin/sshd, -De]
              readinessProbe:
                tcpSocket: {port: 2222}
                periodSeconds: 5
              resources: *resources
              securityContext: *confined
              volumeMounts:
                - {name: shared-memory, mountPath: /dev/shm}
          volumes:
            - *shared-memory
---
# Clients start here, and are then told the address of each worker's pod.
apiVersion: v1
kind: Service
metadata:
  name: alchemist-coordinator
spec:
  selector:
    training.kubeflow.org/job-name: alchemist
    training.kubeflow.org/job-role: launcher
  ports:
    - {name: clients, port: 4000, targetPort: clients}
    - {name: http, port: 4080, targetPort: http}
---
# MPI's own ports ask for no token, and the workers' are not fixed. So only these pods get in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: alchemist
spec:
  podSelector: &server
    matchLabels:
      training.kubeflow.org/job-name: alchemist
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *server
        - podSelector:
            matchLabels:
              alchemist-client: "true"
