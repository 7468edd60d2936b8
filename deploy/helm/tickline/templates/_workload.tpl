{{- /* A component's Deployment and disruption budget, with its ConfigMap and its Service if it has them. */ -}}
{{- define "tickline.workload" }}
{{- $metadata := include "tickline.metadata" . }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- $metadata | nindent 2 }}
spec:
  {{- /* Otherwise each upgrade would undo the autoscaler's work. */}}
  {{- if not (dig "autoscaling" "enabled" false .values) }}
  replicas: {{ int .values.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- include "tickline.selector" . | nindent 6 }}
  template: {{- include "tickline.pod" . | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- $metadata | nindent 2 }}
spec:
  maxUnavailable: {{ toJson .pod.maxUnavailable }}
  {{- /* While MySQL or Kafka is away no pod is ready, which must not hold up a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tickline.selector" . | nindent 6 }}
{{- with .settings }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata | nindent 2 }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .service }}
---
apiVersion: v1
kind: Service
metadata: {{- include "tickline.metadata" (dict "root" $.root "name" $.name "annotations" .annotations) | nindent 2 }}
spec:
  type: {{ .type }}
  selector: {{- include "tickline.selector" $ | nindent 4 }}
  ports:
    - {name: {{ $.scheme }}, appProtocol: {{ $.scheme }}, port: {{ int .port }}, targetPort: {{ $.scheme }}}
{{- end }}
{{- end }}
