{{- $tracker := dict "root" $ "name" "tracker" }}
{{- include "tickline.role" $tracker }}
{{- with .Values.tracker.alertsSecret }}
{{- if .name }}
{{- $_ := set $tracker.files "settings.toml" (dict "secret" .name "key" .key) }}
{{- $_ := set $tracker.env "TICKLINE_CONFIG" "/etc/tickline/settings.toml" }}
{{- end }}
{{- end }}
{{- include "tickline.workload" $tracker }}
