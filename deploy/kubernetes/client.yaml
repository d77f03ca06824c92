# A client of the server in server.yaml. A Spark driver needs the same variables and label, and its
# executors only the label.
apiVersion: batch/v1
kind: Job
metadata:
  name: alchemist-client
spec:
  template:
    metadata:
      labels:
        alchemist-client: "true"
    spec:
      restartPolicy: Never
      containers:
        - name: client
          image: alchemist:latest
          args:
            - python
            - -c
            - |
              import alchemist, numpy
              with alchemist.connect(timeout=300) as ac:
                  A = ac.send(numpy.ones((10_000, 3)))
                  print((A.T @ A).to_numpy()[0])
          env:
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: alchemist, key: token}
            - name: ALCHEMIST_CONNECTION
              value: >-
                {"version": 1, "host": "alchemist-coordinator", "port": 4000,
                "supervised": true, "token": "$(TOKEN)"}
