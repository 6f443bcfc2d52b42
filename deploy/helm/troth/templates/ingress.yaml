{{- with .Values.ingress }}
{{- if .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "troth.metadata" (list $ "api") | nindent 2 }}
  annotations: {{ toJson (.annotations | default dict) }}
spec:
  {{- with .className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ .host | quote }}], secretName: {{ .tlsSecret | quote }}}
  {{- end }}
  rules:
    - host: {{ .host | quote }}
      http:
        paths:
          {{- range $name, $paths := ($.Files.Get "files/topology.yaml" | fromYaml).routes }}
          {{- range $paths }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service: {name: {{ include "troth.name" $ }}-{{ $name }}, port: {name: http}}
          {{- end }}
          {{- end }}
{{- end }}
{{- end }}
