{{- range $name, $given := .Values.workers }}
{{- $values := mergeOverwrite (deepCopy $.Values.workerDefaults) (deepCopy $given) }}
{{- $path := printf "workers.%s" $name }}
{{- $foreign := not (or $values.handlers $values.allowScripts) }}
{{- if and $foreign (not $values.image) }}
{{- fail (printf "%s has nothing to run; give it handlers or allowScripts, or the image of a worker of your own" $path) }}
{{- end }}
{{- $worker := dict "root" $ "name" (printf "worker-%s" $name) "path" $path "values" $values "image" $values.image "foreign" $foreign "line" ($values.line | default $name) }}
{{- include "tickline.component" $worker }}
{{- include "tickline.withKafka" (list $worker $values.kafka) }}
{{- include "tickline.withDrain" $worker }}
{{- $_ := merge $worker.env (dict "TICKLINE_LINE" $worker.line "TICKLINE_CONCURRENCY" (int $values.concurrency)) }}

{{- if $foreign }}
{{- $_ := merge $worker (dict "command" $values.command "args" $values.args "port" $values.metricsPort "scheme" "http" "probes" $values.probes) }}
{{- else }}
{{- range $key := list "command" "metricsPort" "probes" }}
{{- if get $values $key }}
{{- fail (printf "%s.%s is for a worker of your own, but handlers and allowScripts run `tickline worker`; take one of them out" $path $key) }}
{{- end }}
{{- end }}
{{- $args := concat (list "worker") ($values.allowScripts | ternary (list "--allow-scripts") list) $values.args }}
{{- $_ := merge $worker (dict "command" (list "tickline") "args" $args "listen" "TICKLINE_WORKER_LISTEN") }}
{{- include "tickline.withHealth" $worker }}
{{- with $values.handlers }}
{{- $file := "[handlers]\n" }}
{{- range $handler, $table := . }}{{ $file = printf "%s%s = %s\n" $file (toRawJson $handler) (include "tickline.toml" $table) }}{{ end }}
{{- $_ := set $worker.settings "handlers.toml" $file }}
{{- $_ := set $worker.env "TICKLINE_HANDLERS" "/etc/tickline/handlers.toml" }}
{{- end }}
{{- if $values.httpSecret.name }}{{ $_ := set $worker.secrets "TICKLINE_HTTP_SECRET" $values.httpSecret }}{{ end }}
{{- end }}

{{- include "tickline.workload" $worker }}
{{- if $values.autoscaling.enabled }}{{ include "tickline.autoscaler" $worker }}{{ end }}
{{- end }}
