{{- $values := .Values.admin }}
{{- $admin := dict "root" $ "name" "admin" "service" $values.service "scheme" (empty $values.tlsSecretName | ternary "http" "https") }}
{{- include "tickline.role" $admin }}
{{- with $values.traceUrl }}{{ $_ := set $admin.env "TICKLINE_TRACE_URL" . }}{{ end }}
{{- with $values.tlsSecretName }}
{{- $_ := merge $admin.files (dict "tls.crt" (dict "secret" . "key" "tls.crt") "tls.key" (dict "secret" . "key" "tls.key")) }}
{{- $_ := merge $admin.env (dict "TICKLINE_TLS_CERT" "/etc/tickline/tls.crt" "TICKLINE_TLS_KEY" "/etc/tickline/tls.key") }}
{{- end }}
{{- with $values.oidc }}
{{- if hasKey . "client_secret" }}
{{- fail "admin.oidc.client_secret is a secret; put it in a Secret, and name that in admin.oidcClientSecret" }}
{{- end }}
{{- $_ := required "publicUrl is not set, and sign-on needs it; give the address at which people reach the console" (include "tickline.publicUrl" $) }}
{{- $_ := set $admin.settings "settings.toml" (printf "oidc = %s\n" (include "tickline.toml" .)) }}
{{- $_ := set $admin.env "TICKLINE_CONFIG" "/etc/tickline/settings.toml" }}
{{- if $values.oidcClientSecret.name }}{{ $_ := set $admin.secrets "TICKLINE_OIDC_CLIENT_SECRET" $values.oidcClientSecret }}{{ end }}
{{- end }}
{{- include "tickline.workload" $admin }}
