{{- /*
A component is a dict that describes one kind of pod. The templates here fill it in, and print nothing.

  root, name      The chart's context, and what the component's objects are called
  path, values    Where its values are, for messages, and those values
  image, command, args
  env             Variable to text
  secrets         Variable to the {name, key} of a Secret
  files           Name under /etc/tickline to {configMap or secret, key}
  settings        Name under /etc/tickline to text, for a ConfigMap of its own
  foreign         True if the program is the user's own
  listen          The variable that takes its HTTP address
  port, scheme    Where it serves /metrics and the probes, if it does
  probes
  stopSeconds     The longest that the program takes to end after SIGTERM
  service         The values of a Service in front of it
*/ -}}

{{- /* Takes a dict with root, name, path and values, and gives it what every component has. */ -}}
{{- define "tickline.component" -}}
{{- $values := .root.Values -}}
{{- $pod := mergeOverwrite (deepCopy $values.pod) (deepCopy (.values.pod | default dict)) -}}
{{- range $key := list "env" "volumes" "volumeMounts" -}}
{{- $_ := set $pod $key (concat (get $values.pod $key | default list) (dig "pod" $key list $.values)) -}}
{{- end -}}
{{- $_ := set . "pod" $pod -}}
{{- range $key := list "env" "secrets" "files" "settings" }}{{ $_ := set $ $key dict }}{{ end -}}
{{- if not .image -}}
{{- $repository := required "image.repository is not set; build the Dockerfile, push it to your registry, and name it there" $values.image.repository -}}
{{- $tagged := printf "%s:%s" $repository ($values.image.tag | default .root.Chart.AppVersion) -}}
{{- $_ := set . "image" (empty $values.image.digest | ternary $tagged (printf "%s@%s" $repository $values.image.digest)) -}}
{{- end -}}
{{- if not .foreign -}}
{{- $_ := merge .env (dict "TICKLINE_LOG" $values.log.level "TICKLINE_LOG_FORMAT" $values.log.format) -}}
{{- with $values.ca.https -}}
{{- $_ := set $.files "https-ca.pem" . -}}
{{- $_ := set $.env "SSL_CERT_FILE" "/etc/tickline/https-ca.pem" -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- /* Takes the component, and the key of the values with its account's url and passwordSecret. */ -}}
{{- define "tickline.withDatabase" -}}
{{- $component := index . 0 -}}
{{- $path := index . 1 -}}
{{- $account := get $component.root.Values $path -}}
{{- $url := $account.url -}}
{{- /* Not left to the schema, whose message would repeat the password. */ -}}
{{- if not (regexMatch `^mysql://[^:@/]+@[^@/]+/[^@/?]+(\?.+)?$` $url) -}}
{{- fail (printf "%s.url must be mysql://USER@HOST:PORT/DATABASE, with no password; put that in a Secret, and name it in %s.passwordSecret" $path $path) -}}
{{- end -}}
{{- $_ := required (printf "%s.passwordSecret.name is not set; name the Secret that holds that account's password" $path) $account.passwordSecret.name -}}
{{- with $component.root.Values.ca.database -}}
{{- $_ := set $component.files "database-ca.pem" . -}}
{{- $mode := regexMatch `[?&]ssl-?mode=` $url | ternary "" "ssl-mode=verify_identity&" -}}
{{- $url = printf "%s%s%sssl-ca=/etc/tickline/database-ca.pem" $url (contains "?" $url | ternary "&" "?") $mode -}}
{{- end -}}
{{- $_ := set $component.env "TICKLINE_DATABASE_URL" $url -}}
{{- $_ := set $component.secrets "TICKLINE_DATABASE_PASSWORD" $account.passwordSecret -}}
{{- end -}}

{{- /* Takes the component, and the properties and secretProperties of its Kafka user. */ -}}
{{- define "tickline.withKafka" -}}
{{- $component := index . 0 -}}
{{- $user := index . 1 -}}
{{- $kafka := $component.root.Values.kafka -}}
{{- $secret := $user.secretProperties | default dict -}}
{{- if and $kafka.secretProperties (not $secret) -}}
{{- fail (printf "%s.kafka.secretProperties is not set, and the services' Kafka password is not handed on; name that of its own Kafka user there" $component.path) -}}
{{- end -}}
{{- $_ := set $component.env "TICKLINE_KAFKA_BROKERS" (required "kafka.brokers is not set; give HOST:PORT, separated by commas" $kafka.brokers) -}}
{{- $_ := set $component.env "TICKLINE_TOPIC_PREFIX" $kafka.topicPrefix -}}
{{- range $name, $value := mergeOverwrite (deepCopy $kafka.properties) ($user.properties | default dict) -}}
{{- if regexMatch `(password|secret|passphrase|key\.pem|jaas\.config)$` $name -}}
{{- fail (printf "the Kafka property %s is a secret; put it in a Secret, and name that in secretProperties" $name) -}}
{{- end -}}
{{- $text := kindIs "string" $value | ternary $value (toJson $value) -}}
{{- if not (hasKey $secret $name) }}{{ $_ := set $component.env (include "tickline.kafkaVariable" $name) $text }}{{ end -}}
{{- end -}}
{{- range $name, $reference := $secret -}}
{{- $_ := set $component.secrets (include "tickline.kafkaVariable" $name) $reference -}}
{{- end -}}
{{- with $component.root.Values.ca.kafka -}}
{{- $_ := set $component.files "kafka-ca.pem" . -}}
{{- $_ := set $component.env "TICKLINE_KAFKA_SSL_CA_LOCATION" "/etc/tickline/kafka-ca.pem" -}}
{{- end -}}
{{- end -}}

{{- define "tickline.kafkaVariable" -}}
TICKLINE_KAFKA_{{ upper . | replace "." "_" }}
{{- end -}}

{{- /* For a component whose program serves /healthz, /readyz and /metrics at the address in its `listen`. */ -}}
{{- define "tickline.withHealth" -}}
{{- $_ := merge . (dict "port" 8080 "scheme" "http") -}}
{{- $_ := set .env .listen (printf "%s:%d" .pod.listenHost .port) -}}
{{- $alive := dict "path" "/healthz" "port" .scheme "scheme" (upper .scheme) -}}
{{- $ready := merge (dict "path" "/readyz") $alive -}}
{{- /* /readyz itself waits 2 s for MySQL and Kafka. Liveness does not ask them, since a restart mends neither. */ -}}
{{- $_ := set . "probes" (dict
  "startupProbe" (dict "httpGet" $alive "periodSeconds" 2 "timeoutSeconds" 2 "failureThreshold" 60)
  "livenessProbe" (dict "httpGet" $alive "periodSeconds" 10 "timeoutSeconds" 5 "failureThreshold" 3)
  "readinessProbe" (dict "httpGet" $ready "periodSeconds" 5 "timeoutSeconds" 4 "failureThreshold" 3)
) -}}
{{- end -}}

{{- /* For a component that is one role of `tickline serve`, and takes root and name. */ -}}
{{- define "tickline.role" -}}
{{- $values := .root.Values -}}
{{- /* It waits 15 s for its tasks, 6 s for Kafka, 1 s for MySQL and 2 s for the collector. */ -}}
{{- $_ := merge . (dict "path" .name "args" (list "serve" "--role" .name) "listen" "TICKLINE_LISTEN" "stopSeconds" 30) -}}
{{- $_ := set . "values" (get $values .name) -}}
{{- include "tickline.component" . -}}
{{- include "tickline.withDatabase" (list . "database") -}}
{{- if ne .name "admin" }}{{ include "tickline.withKafka" (list . $values.kafka) }}{{ end -}}
{{- with include "tickline.publicUrl" .root }}{{ $_ := set $.env "TICKLINE_PUBLIC_URL" . }}{{ end -}}
{{- include "tickline.withHealth" . -}}
{{- end -}}

{{- define "tickline.publicUrl" -}}
{{- $ingress := .Values.admin.ingress -}}
{{- if .Values.publicUrl -}}
{{- .Values.publicUrl -}}
{{- else if and $ingress.enabled $ingress.tlsSecretName -}}
https://{{ $ingress.host }}
{{- end -}}
{{- end -}}

{{- /* For a component that drains, and has drainSeconds and args among its values. */ -}}
{{- define "tickline.withDrain" -}}
{{- range concat (.values.command | default list) .values.args -}}
{{- if and (contains "--drain-timeout" .) (not (and $.foreign (contains "--drain-timeout=$(TICKLINE_DRAIN_TIMEOUT)" .))) -}}
{{- $remedy := empty $.foreign | ternary "" ", and drop the flag or pass --drain-timeout=$(TICKLINE_DRAIN_TIMEOUT)" -}}
{{- fail (printf "%s has a --drain-timeout, which its pods' grace period would not follow; set %s.drainSeconds%s" $.path $.path $remedy) -}}
{{- end -}}
{{- end -}}
{{- $_ := set .env "TICKLINE_DRAIN_TIMEOUT" (printf "%ds" (int .values.drainSeconds)) -}}
{{- /* A worker of the user's own may ignore the variable, and then has the SDKs' 25 s. */ -}}
{{- $drain := max .values.drainSeconds (empty .foreign | ternary 0 25) -}}
{{- /* After that, a handler has 5 s to clean up and 3 s to go, the last report 6 s, and the collector 2 s. */ -}}
{{- $_ := set . "stopSeconds" (add $drain 20) -}}
{{- end -}}
