{{- with .Values.migration }}
{{- if .enabled }}
{{- /* A hook runs before the release's objects exist, so it mounts none of them. */}}
{{- $args := .lock | ternary (list "migrate") (list "migrate" "--no-lock") }}
{{- $migration := dict "root" $ "name" "migrate" "path" "migration" "values" . "args" $args "restartPolicy" "Never" "stopSeconds" 5 }}
{{- include "tickline.component" $migration }}
{{- include "tickline.withDatabase" (list $migration "migration") }}
{{- /* The Job stays until the next one, so that its log can be read. */}}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation" }}
apiVersion: batch/v1
kind: Job
metadata: {{- include "tickline.metadata" (dict "root" $ "name" "migrate" "annotations" $hook) | nindent 2 }}
spec:
  backoffLimit: {{ int .retries }}
  activeDeadlineSeconds: {{ int .deadlineSeconds }}
  {{- /* Without the lock, nothing else keeps two migrations apart. */}}
  podReplacementPolicy: Failed
  ttlSecondsAfterFinished: 86400
  template: {{- include "tickline.pod" $migration | nindent 4 }}
{{- end }}
{{- end }}
