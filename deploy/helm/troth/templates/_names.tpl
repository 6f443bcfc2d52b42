{{- define "troth.name" -}}
{{- ternary .Release.Name (printf "%s-troth" .Release.Name) (contains "troth" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{/* The next three take (list $ COMPONENT). */}}
{{- define "troth.selector" -}}
app.kubernetes.io/name: troth
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "troth.labels" -}}
{{ include "troth.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "troth.metadata" -}}
name: {{ include "troth.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "troth.labels" . | nindent 2 }}
{{- end }}

{{- define "troth.image" -}}
{{- $repository := required "Set image.repository to an image built from deploy/Dockerfile." .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}
