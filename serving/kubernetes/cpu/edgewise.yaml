# Stateless replicas that share MLflow and the journal. docs/deployment.md describes the two secrets.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: edgewise
spec:
  selector:
    matchLabels: {app: edgewise}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: edgewise}
    spec:
      automountServiceAccountToken: false
      # A service named edgewise would otherwise set EDGEWISE_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 70
      securityContext:
        runAsNonRoot: true
        runAsUser: 1034
        fsGroup: 1034
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: edgewise
          image: edgewise:cpu
          ports:
            - {name: http, containerPort: 3000}
            - {name: grpc, containerPort: 50051}
          envFrom:
            - secretRef: {name: edgewise-stores}
          env:
            - {name: EDGEWISE_HOST, value: 0.0.0.0}
            - {name: EDGEWISE_HOME, value: /state}
            - {name: EDGEWISE_TOKENS, value: /tokens/tokens.yaml}
            - {name: EDGEWISE_THREADS, value: "1"}
            - {name: NUMBA_CACHE_DIR, value: /state/kernels}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: tokens, mountPath: /tokens, readOnly: true}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # A new pod compiles its kernels before it is ready.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
          lifecycle:
            # Time for the service to stop sending calls here.
            preStop:
              exec: {command: [sleep, "5"]}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: tokens, secret: {secretName: edgewise-tokens}}
---
apiVersion: v1
kind: Service
metadata:
  name: edgewise
spec:
  selector: {app: edgewise}
  ports:
    - {name: http, port: 3000, targetPort: http}
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: edgewise
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: edgewise}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: edgewise
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: edgewise}
