{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
{{- $monitor := . }}
{{- $schemes := empty $.Values.admin.tlsSecretName | ternary (list "http") (list "http" "https") }}
apiVersion: v1
kind: Service
metadata: {{- include "tickline.metadata" (dict "root" $ "name" "metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "tickline.selector" (dict "root" $) | nindent 4 }}
  {{- /* A pod is behind a port only if it has a port of that name. */}}
  ports:
    {{- range $schemes }}
    - {name: {{ . }}, port: {{ eq . "http" | ternary 80 443 }}, targetPort: {{ . }}}
    {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "tickline.metadata" (dict "root" $ "name" "metrics" "labels" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "tickline.selector" (dict "root" $ "name" "metrics") | nindent 6 }}
  endpoints:
    {{- range $schemes }}
    - port: {{ . }}
      scheme: {{ . }}
      path: /metrics
      interval: {{ $monitor.interval }}
      {{- if eq . "https" }}
      tlsConfig: {{- required "monitoring.serviceMonitor.tlsConfig is not set, and the admin serves HTTPS; give the serverName in its certificate, and its ca if that is private" ($monitor.tlsConfig | default nil) | toYaml | nindent 8 }}
      {{- end }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: tickline}
        - {action: replace, targetLabel: role, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]}
    {{- end }}
{{- end }}
{{- end }}
