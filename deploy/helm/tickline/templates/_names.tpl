{{- define "tickline.fullname" -}}
{{- $fromRelease := contains "tickline" .Release.Name | ternary .Release.Name (printf "%s-tickline" .Release.Name) -}}
{{- $name := .Values.fullnameOverride | default $fromRelease -}}
{{- /* Cutting it short could give two releases one name. */ -}}
{{- if gt (len $name) 55 -}}
{{- fail (printf "the name %s has over 55 characters; set a shorter one in fullnameOverride" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- /* These two take `root`, and `name` for one component. */ -}}
{{- define "tickline.selector" -}}
app.kubernetes.io/name: tickline
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .name }}
app.kubernetes.io/component: {{ . | quote }}
{{- end }}
{{- end -}}

{{- define "tickline.labels" -}}
{{ include "tickline.selector" . }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_" | quote }}
{{- end -}}

{{- /* The body of an object's metadata. Takes `root` and `name`, and perhaps `labels` and `annotations`. */ -}}
{{- define "tickline.metadata" -}}
name: {{ printf "%s-%s" (include "tickline.fullname" .root) .name | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels: {{- merge (include "tickline.labels" . | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- /* PromQL's matchers for the series of this release. */ -}}
{{- define "tickline.series" -}}
{{- with .Values.monitoring -}}
{{- if .selector -}}
{{- .selector -}}
{{- else if .serviceMonitor.enabled -}}
namespace="{{ $.Release.Namespace }}",service="{{ include "tickline.fullname" $ }}-metrics"
{{- else -}}
{{- fail "alert rules and autoscaling need this release's metrics; set monitoring.serviceMonitor.enabled, or name the labels of your own scrape in monitoring.selector" -}}
{{- end -}}
{{- end -}}
{{- end -}}
