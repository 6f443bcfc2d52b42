{{/* One of Dask's pods. It takes (list $ COMPONENT ARGUMENTS). It gets none of Troth's secrets. */}}
{{- define "troth.daskPod" -}}
{{- $ := first . -}}
{{- $component := index . 1 -}}
{{- $worker := eq $component "worker" -}}
{{- $tls := list "--protocol=tls" "--tls-ca-file=/etc/troth/dask/ca.crt" "--tls-cert=/etc/troth/dask/tls.crt" "--tls-key=/etc/troth/dask/tls.key" -}}
metadata:
  labels: {{ include "troth.podLabels" (list $ (include "troth.selector" (list $ (print "dask-" $component)))) }}
  {{- with $.Values.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- include "troth.pod" (list $ 10001) | nindent 2 }}
  {{- if $worker }}
  serviceAccountName: {{ include "troth.name" $ }}-services
  {{- end }}
  containers:
    - name: {{ $component }}
      {{- include "troth.image" $ | nindent 6 }}
      {{- include "troth.restricted" $ | nindent 6 }}
      command: [dask, {{ $component }}]
      args: {{ concat (last .) $tls (list "--no-dashboard") | toJson }}
      env:
        - {name: DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION, value: "True"}
        - {name: DASK_TEMPORARY_DIRECTORY, value: /tmp}
        - {name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES, value: '["distributed.http.health"]'}
        {{- if $worker }}
        - {name: POLARS_MAX_THREADS, value: "1"}
        - {name: TROTH_THREADS, value: "1"}
        {{- range $variable, $value := omit $.Values.env "POLARS_MAX_THREADS" "TROTH_THREADS" }}
        - name: {{ $variable | quote }}
          value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
        {{- end }}
        {{- end }}
      {{- if and $worker $.Values.blobs.credentialsSecret }}
      envFrom:
        - secretRef: {name: {{ $.Values.blobs.credentialsSecret | quote }}}
      {{- end }}
      {{- if not $worker }}
      ports:
        - {name: tcp-comm, containerPort: 8786, protocol: TCP}
        - {name: http-dashboard, containerPort: 8787, protocol: TCP}
      readinessProbe:
        httpGet: {path: /health, port: http-dashboard}
      {{- end }}
      resources: {{ toJson (get $.Values.dask $component).resources }}
      volumeMounts:
        - {name: scratch, mountPath: /tmp}
        - {name: dask, mountPath: /etc/troth/dask, readOnly: true}
        {{- if $worker }}
        {{- if $.Values.blobs.existingClaim }}
        - {name: blobs, mountPath: /var/lib/troth/blobs}
        {{- end }}
        {{- include "troth.items" $.Values.extraVolumeMounts | indent 8 }}
        {{- end }}
  volumes:
    - {name: scratch, emptyDir: {}}
    {{- include "troth.daskVolume" $ | nindent 4 }}
    {{- if $worker }}
    {{- with $.Values.blobs.existingClaim }}
    - name: blobs
      persistentVolumeClaim: {claimName: {{ . | quote }}}
    {{- end }}
    {{- include "troth.items" $.Values.extraVolumes | indent 4 }}
    {{- end }}
{{- end }}

{{- define "troth.daskVolume" -}}
{{- $secret := required "Set dask.tlsSecret: whoever reaches Dask can run code on it." .Values.dask.tlsSecret -}}
{{- include "troth.secretVolume" (list "dask" $secret (list "ca.crt" "tls.crt" "tls.key")) -}}
{{- end }}

{{/* The operator never replaces a running pod, so other values make a cluster of another name.
It builds longer names from this one, which may have 37 characters. */}}
{{- define "troth.daskName" -}}
{{- $own := omit .Values "services" "auth" "postgres" "nats" "networkPolicy" "keda" "monitoring" "sources" -}}
{{ include "troth.name" . | trunc 24 | trimSuffix "-" }}-dask-{{ list $own .Chart.AppVersion | toJson | sha256sum | trunc 6 }}
{{- end }}

{{/* The operator names the scheduler's Service after the cluster. Empty if Dask is not used. */}}
{{- define "troth.daskAddress" -}}
{{- if .Values.dask.enabled -}}
tls://{{ include "troth.daskName" . }}-scheduler.{{ .Release.Namespace }}.svc:8786
{{- else -}}
{{ .Values.dask.address }}
{{- end -}}
{{- end }}

{{- if .Values.dask.enabled }}
{{- if .Values.dask.address }}{{ fail "Set either dask.enabled or dask.address." }}{{ end }}
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: {{ include "troth.daskName" . }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  scheduler:
    {{- include "troth.daskPod" (list $ "scheduler" (list "--port=8786")) | nindent 4 }}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: {{ include "troth.daskName" . }}
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: {{ .Values.dask.worker.replicas }}
    {{- /* The address that the operator would supply is tcp://. */}}
    {{- $own := list (include "troth.daskAddress" .) "--name=$(DASK_WORKER_NAME)" "--nthreads=1" "--no-nanny" }}
    {{- include "troth.daskPod" (list $ "worker" $own) | nindent 4 }}
{{- if .Values.networkPolicy.enabled }}
{{- $dask := include "troth.pods" (list $ (list "dask-scheduler" "dask-worker")) | fromYaml }}
{{- $clients := include "troth.pods" (list $ (list "backtest" "protocol-registry")) | fromYaml }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "troth.metadata" (list $ "dask") | nindent 2 }}
spec:
  podSelector: {{ toJson $dask }}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {{ toJson $dask }}}]
    {{- include "troth.admit" (list 8786 (list (dict "podSelector" $clients))) | indent 4 }}
    {{- include "troth.admit" (list 8787 .Values.networkPolicy.daskOperatorFrom) | indent 4 }}
{{- end }}
{{- end }}
