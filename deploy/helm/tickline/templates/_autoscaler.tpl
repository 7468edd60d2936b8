{{- /* The ScaledObject of a worker's component. */ -}}
{{- define "tickline.autoscaler" }}
{{- $scaling := .values.autoscaling }}
{{- $monitoring := .root.Values.monitoring }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
{{- fail (printf "%s.autoscaling has a minReplicas above its maxReplicas; raise maxReplicas" .path) }}
{{- end }}
{{- $series := printf `%s,line="%s"` (include "tickline.series" .root) .line }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{- $name := printf "%s-%s" (include "tickline.fullname" .root) .name }}
{{- /* KEDA puts "keda-hpa-" before it, and uses the whole as a label's value. */}}
{{- if gt (len $name) 54 }}
{{- fail (printf "KEDA takes names of up to 54 characters, and %s is longer; shorten %s and give its line in `line`, or set fullnameOverride" $name .path) }}
{{- end }}
metadata: {{- include "tickline.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ quote $name }}}
  minReplicaCount: {{ int $scaling.minReplicas }}
  maxReplicaCount: {{ int $scaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: {{ int $scaling.scaleDownSeconds }}}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "monitoring.prometheusUrl is not set, and autoscaling needs it; give the address of the Prometheus that scrapes Tickline" $monitoring.prometheusUrl | quote }}
        {{- /* By the waiting runs alone, workers that only just keep up would be taken for idle. */}}
        query: {{ printf `max(tickline_waiting_runs{%s}) + (sum(tickline_worker_running{%s,role="%s"}) or vector(0))` $series $series .name | quote }}
        threshold: {{ int .values.concurrency | quote }}
        {{- /* While MySQL is away the gauge is absent. That is an error, on which the number of workers stays. */}}
        ignoreNullValues: "false"
        {{- with $monitoring.prometheusAuthentication.authModes }}
        authModes: {{ quote . }}
        {{- end }}
      {{- with $monitoring.prometheusAuthentication.name }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
{{- end }}
