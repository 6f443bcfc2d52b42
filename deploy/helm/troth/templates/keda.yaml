{{- if .Values.keda.enabled }}
{{- $endpoint := printf "%s-nats.%s.svc:8222" (include "troth.name" .) .Release.Namespace }}
{{- if .Values.nats.hosts }}
  {{- $endpoint = required "With your own NATS, set keda.monitoringEndpoint." .Values.keda.monitoringEndpoint }}
{{- end }}
{{- range $name, $consumers := (.Files.Get "files/topology.yaml" | fromYaml).jobs }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "troth.metadata" (list $ $name) | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ include "troth.name" $ }}-{{ $name }}}
  # Never zero: the same pods answer the API.
  minReplicaCount: {{ (get $.Values.services $name).replicas }}
  maxReplicaCount: {{ $.Values.keda.maxReplicas }}
  triggers:
    {{- range $consumers }}
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: {{ $endpoint | quote }}
        account: TROTH
        stream: TROTH
        consumer: {{ . }}
        lagThreshold: {{ $.Values.keda.jobsPerReplica | quote }}
    {{- end }}
{{- end }}
{{- end }}
