# Accepts one node: the job completes if the node passes, and its log has the verdict.
# Set the node's name and its cards, and put the devtool binary in the node's /opt/devtool.
apiVersion: batch/v1
kind: Job
metadata:
  name: devtool-diag
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 600
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        kubernetes.io/hostname: gpu01
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
      containers:
        - name: diag
          image: debian:12-slim
          command: ["/opt/devtool/devtool", "diag", "gpus", "--expect", "8"]
          resources:
            limits:
              nvidia.com/gpu: 8
          volumeMounts:
            - name: devtool
              mountPath: /opt/devtool
              readOnly: true
      volumes:
        - name: devtool
          hostPath:
            path: /opt/devtool
            type: Directory
