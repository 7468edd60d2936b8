{{- with .Values.admin.ingress }}
{{- if .enabled }}
{{- $host := required "admin.ingress.host is not set; give the console's host name" .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "tickline.metadata" (dict "root" $ "name" "admin" "annotations" .annotations) | nindent 2 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecretName }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "tickline.fullname" $ }}-admin
                port: {number: {{ int $.Values.admin.service.port }}}
{{- end }}
{{- end }}
