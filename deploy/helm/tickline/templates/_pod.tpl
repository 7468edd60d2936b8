{{- /* The template of a component's pods. */ -}}
{{- define "tickline.pod" -}}
{{- $pod := .pod -}}
{{- $env := dict -}}
{{- $files := deepCopy .files -}}
{{- range $name, $text := .env -}}
{{- /* Kubernetes would read $(NAME) and $$ in it. */ -}}
{{- $_ := set $env $name (dict "name" $name "value" (toString $text | replace "$" "$$")) -}}
{{- end -}}
{{- range $name, $reference := .secrets -}}
{{- $_ := set $files $name (dict "secret" $reference.name "key" $reference.key) -}}
{{- $_ := set $env $name (dict "name" (printf "%s_FILE" $name) "value" (printf "/etc/tickline/%s" $name)) -}}
{{- end -}}
{{- range $name, $_ := .settings -}}
{{- $_ := set $files $name (dict "configMap" (printf "%s-%s" (include "tickline.fullname" $.root) $.name) "key" $name) -}}
{{- end -}}
{{- range $pod.env -}}
{{- if hasKey $env (trimSuffix "_FILE" .name) -}}
{{- fail (printf "the chart sets %s for %s; take it out of pod.env, and use the chart's value for it" .name $.path) -}}
{{- else if and .value (regexMatch `^TICKLINE_(DATABASE_URL|ALERTS_.*_URL|.*(PASSWORD|SECRET|TOKEN))$` .name) -}}
{{- fail (printf "%s in pod.env is a secret; put it in a Secret, and name that with valueFrom" .name) -}}
{{- end -}}
{{- end -}}
{{- $annotations := deepCopy $pod.annotations -}}
{{- /* The programs read their settings once, so a change must replace the pods. */ -}}
{{- with .settings }}{{ $_ := set $annotations "checksum/settings" (toJson . | sha256sum) }}{{ end -}}
{{- /* A Service goes on sending to a pod for a moment after it has been told to leave. */ -}}
{{- $lingerSeconds := empty .service | ternary 0 5 -}}
metadata:
  labels: {{- merge (include "tickline.selector" . | fromYaml) $pod.labels | toYaml | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  terminationGracePeriodSeconds: {{ add $lingerSeconds .stopSeconds }}
  restartPolicy: {{ .restartPolicy | default "Always" }}
  automountServiceAccountToken: false
  {{- /* A Service named tickline-something would set variables that start with TICKLINE_. */}}
  enableServiceLinks: false
  {{- range $key := list "securityContext" "serviceAccountName" "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
  {{- with get $pod $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if not $pod.topologySpreadConstraints }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "tickline.selector" $ | nindent 10 }}
    {{- end }}
  {{- end }}
  containers:
    - name: tickline
      image: {{ .image | quote }}
      imagePullPolicy: {{ .root.Values.image.pullPolicy }}
      {{- with .command }}
      command: {{ toJson . }}
      {{- end }}
      {{- with .args }}
      args: {{ toJson . }}
      {{- end }}
      env:
        {{- range $env }}
        - {{ toJson . }}
        {{- end }}
        {{- range $pod.env }}
        - {{ toJson . }}
        {{- end }}
      {{- with $pod.envFrom }}
      envFrom: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .port }}
      ports:
        - {name: {{ $.scheme }}, containerPort: {{ int . }}}
      {{- end }}
      {{- with .probes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- with $lingerSeconds }}
      lifecycle:
        preStop:
          sleep: {seconds: {{ . }}}
      {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{- toYaml $pod.resources | nindent 8 }}
      securityContext: {{- toYaml $pod.containerSecurityContext | nindent 8 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $files }}
        - {name: tickline, mountPath: /etc/tickline, readOnly: true}
        {{- end }}
        {{- range $pod.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- with $files }}
    - name: tickline
      projected:
        sources:
          {{- range $path, $file := . }}
          - {{ empty $file.secret | ternary "configMap" "secret" }}:
              name: {{ $file.secret | default $file.configMap | quote }}
              items:
                - {key: {{ quote $file.key }}, path: {{ quote $path }}}
          {{- end }}
    {{- end }}
    {{- range $pod.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end -}}
