apiVersion: apps/v1
kind: Deployment
metadata:
  name: edgewise
spec:
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: edgewise
          image: edgewise:cuda
          env:
            - {name: EDGEWISE_DEVICE, value: cuda}
          resources:
            requests: {memory: 4Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: "1"}
