---
# Source: shop/templates/secret.yaml
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
stringData:
  password: hunter2
---
# Source: shop/templates/empty.yaml
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
  namespace: shop
  labels: &labels
    app: shop
    tier: "2"
  annotations:
    description: 每日报表, für Zürich
spec:
  schedule: "30 4 */2 * 1"
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  jobTemplate:
    spec:
      activeDeadlineSeconds: 5400
      backoffLimit: 2
      template:
        metadata:
          labels:
            <<: *labels
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: shop/report:1.4
              command: [/bin/sh, -c]
              args:
                - |
                  echo "$(REGION) $DB_PASSWORD"
              env:
                - name: REGION
                  value: north
                - name: DB_PASSWORD
                  valueFrom:
                    secretKeyRef: {name: db, key: password}
              resources:
                limits: {memory: 1Gi}
---
apiVersion: batch/v1beta1
kind: CronJob
metadata:
  name: backup
  namespace: ops
spec:
  schedule: CRON_TZ=Asia/Shanghai 0 1 * * 1/2
  concurrencyPolicy: Replace
  suspend: true
  jobTemplate:
    spec:
      activeDeadlineSeconds: 600
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: backup
              image: ops/backup:7
              args:
              env:
                - name: API_TOKEN
                  value: swordfish
