{{- with .Values.bridge }}
{{- if .enabled }}
{{- $_ := required "bridge.accessTokenSecret.name is not set; name the Secret that holds the executors' access token" .accessTokenSecret.name }}
{{- $args := list "bridge" "xxl-job" }}
{{- range .apps }}{{ $args = append $args (printf "--app=%s" .) }}{{ end }}
{{- range .allowNetworks }}{{ $args = append $args (printf "--allow-network=%s" .) }}{{ end }}
{{- with .forwardTo }}{{ $args = append $args (printf "--forward-to=%s" .) }}{{ end }}
{{- if .allowGlue }}{{ $args = append $args "--allow-glue" }}{{ end }}
{{- $bridge := dict "root" $ "name" "bridge" "path" "bridge" "values" . "args" (concat $args .args) "listen" "TICKLINE_BRIDGE_LISTEN" "service" .service }}
{{- include "tickline.component" $bridge }}
{{- include "tickline.withKafka" (list $bridge .kafka) }}
{{- include "tickline.withDrain" $bridge }}
{{- include "tickline.withHealth" $bridge }}
{{- $_ := set $bridge.secrets "TICKLINE_BRIDGE_ACCESS_TOKEN" .accessTokenSecret }}
{{- include "tickline.workload" $bridge }}
{{- end }}
{{- end }}
