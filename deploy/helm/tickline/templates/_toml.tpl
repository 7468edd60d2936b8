{{- /* Helm's toToml writes the 2 of a values file as 2.0, which is no whole number. A JSON scalar is valid TOML. */ -}}
{{- define "tickline.toml" -}}
{{- if kindIs "map" . -}}
{{- $pairs := list -}}
{{- range $key, $value := . -}}
{{- $pairs = append $pairs (printf "%s = %s" (toRawJson $key) (include "tickline.toml" $value)) -}}
{{- end -}}
{{- printf "{ %s }" (join ", " $pairs) -}}
{{- else if kindIs "slice" . -}}
{{- $items := list -}}
{{- range . }}{{ $items = append $items (include "tickline.toml" .) }}{{ end -}}
{{- printf "[%s]" (join ", " $items) -}}
{{- else -}}
{{- toRawJson . -}}
{{- end -}}
{{- end -}}
