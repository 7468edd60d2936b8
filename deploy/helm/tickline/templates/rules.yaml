{{- with .Values.monitoring.rules }}
{{- if .enabled }}
{{- $series := include "tickline.series" $ | replace "$" "$$" }}
{{- $groups := ($.Files.Get "rules.yml" | fromYaml).groups }}
{{- $known := list }}
{{- range $group := $groups }}
{{- $kept := list }}
{{- range $rule := $group.rules }}
{{- $known = append $known $rule.alert }}
{{- /* Each metric is narrowed to this release, so that another one in the same Prometheus hides no trouble. */}}
{{- $braced := regexReplaceAll `\b(tickline_\w+)([^\w{]|$)` $rule.expr "${1}{}${2}" }}
{{- $_ := set $rule "expr" (regexReplaceAll `\b(tickline_\w+|up)\{` $braced (printf "${1}{%s," $series) | replace ",}" "}") }}
{{- $_ := merge $rule.labels (dict "namespace" $.Release.Namespace "release" $.Release.Name) }}
{{- if not (has $rule.alert $.Values.monitoring.rules.disabled) }}{{ $kept = append $kept $rule }}{{ end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
{{- range .disabled }}
{{- if not (has . $known) }}
{{- fail (printf "monitoring.rules.disabled has %s, which is no alert; there are %s" . (join ", " $known)) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "tickline.metadata" (dict "root" $ "name" "rules" "labels" .labels) | nindent 2 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
