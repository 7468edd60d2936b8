{{- $dispatcher := dict "root" $ "name" "dispatcher" }}
{{- include "tickline.role" $dispatcher }}
{{- include "tickline.workload" $dispatcher }}
