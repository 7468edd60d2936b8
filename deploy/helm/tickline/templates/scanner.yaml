{{- $scanner := dict "root" $ "name" "scanner" }}
{{- include "tickline.role" $scanner }}
{{- $_ := set $scanner.env "TICKLINE_HORIZON" .Values.scanner.horizon }}
{{- $_ := set $scanner.env "TICKLINE_NO_CREATE_TOPICS" (not .Values.kafka.createTopics) }}
{{- include "tickline.workload" $scanner }}
