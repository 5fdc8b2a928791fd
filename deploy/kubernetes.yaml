# Two servers on a Kafka cluster. docs/deploying.md says what to change.
apiVersion: v1
kind: Service
metadata:
  name: millbeck
spec:
  selector:
    app.kubernetes.io/name: millbeck
  ports:
    - name: http
      port: 8088
---
# Servers pass pull queries to each other by these names. One that is still restoring may own partitions already.
apiVersion: v1
kind: Service
metadata:
  name: millbeck-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: millbeck
  ports:
    - name: http
      port: 8088
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: millbeck
spec:
  serviceName: millbeck-peers
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: millbeck
  template:
    metadata:
      labels:
        app.kubernetes.io/name: millbeck
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # On SIGTERM it commits and writes its checkpoints.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: millbeck
          image: millbeck:0.1.0
          args:
            - server
            - --listen=0.0.0.0:8088
            - --data-dir=/var/lib/millbeck
            - --set=millbeck.users.file=/etc/millbeck/users.txt
            - --bootstrap=kafka:9092
            - --set=ksql.advertised.listener=http://$(POD_NAME).millbeck-peers:8088
            - --set=num.standby.replicas=1
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          ports:
            - name: http
              containerPort: 8088
          livenessProbe:
            httpGet:
              path: /chc/live
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /chc/ready
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: "1"
              memory: 2Gi
            limits:
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/millbeck
            - name: users
              mountPath: /etc/millbeck
              readOnly: true
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: users
          secret:
            secretName: millbeck-users
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
