{{- define "troth.monitoringMetadata" -}}
{{- $metadata := include "troth.metadata" . | fromYaml -}}
{{- $_ := merge $metadata.labels (first .).Values.monitoring.labels -}}
{{ toYaml $metadata }}
{{- end }}

{{- if .Values.monitoring.prometheusOperator }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "troth.monitoringMetadata" (list $ "metrics") | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector: {{- include "troth.pods" (list $ (keys .Values.services)) | nindent 4 }}
  podMetricsEndpoints:
    - {port: metrics, interval: 15s}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "troth.monitoringMetadata" (list $ "alerts") | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "troth.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "troth.labels" (list $ "dashboard") | nindent 4 }}
    grafana_dashboard: "1"
data:
  troth.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
