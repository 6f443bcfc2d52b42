apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "troth.metadata" (list $ "services") | nindent 2 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
{{- $scaled := (.Files.Get "files/topology.yaml" | fromYaml).jobs }}
{{- range $name, $own := .Values.services }}
{{- $it := list $ $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "troth.metadata" $it | nindent 2 }}
spec:
  {{- if not (and $.Values.keda.enabled (hasKey $scaled $name)) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "troth.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{ include "troth.podLabels" (list $ (include "troth.labels" $it)) }}
      {{- with $.Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "troth.pod" (list $ 10001) | nindent 6 }}
      {{- include "troth.spread" $it | nindent 6 }}
      serviceAccountName: {{ include "troth.name" $ }}-services
      terminationGracePeriodSeconds: {{ add 15 (mul 2 (include "troth.drainSeconds" $it)) }}
      containers:
        - name: {{ $name }}
          {{- include "troth.image" $ | nindent 10 }}
          {{- include "troth.restricted" $ | nindent 10 }}
          command: [troth, serve, {{ $name }}]
          args: ["--host={{ $.Values.listenAddress }}", --port=8470, --metrics-port=9464]
          env: {{- include "troth.environment" $it | nindent 12 }}
          {{- with $.Values.blobs.credentialsSecret }}
          envFrom:
            - secretRef: {name: {{ . | quote }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8470}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Proxies go on sending requests until they learn that the pod is leaving.
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- if eq $name "audit" }}
            - {name: keys, mountPath: /etc/troth/keys, readOnly: true}
            {{- end }}
            {{- if include "troth.usesDask" $it }}
            - {name: dask, mountPath: /etc/troth/dask, readOnly: true}
            {{- end }}
            {{- if $.Values.blobs.existingClaim }}
            - {name: blobs, mountPath: /var/lib/troth/blobs}
            {{- end }}
            {{- range $server := list "postgres" "nats" }}
            {{- if (get $.Values $server).tls.existingSecret }}
            - {name: {{ $server }}-ca, mountPath: /etc/troth/{{ $server }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- include "troth.items" $.Values.extraVolumeMounts | indent 12 }}
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: {{ $.Values.scratchSize }}}
        {{- if eq $name "audit" }}
        {{- include "troth.secretVolume" (list "keys" $.Values.existingSecret (list "signing-key")) | nindent 8 }}
        {{- end }}
        {{- if include "troth.usesDask" $it }}
        {{- include "troth.daskVolume" $ | nindent 8 }}
        {{- end }}
        {{- with $.Values.blobs.existingClaim }}
        - name: blobs
          persistentVolumeClaim: {claimName: {{ . | quote }}}
        {{- end }}
        {{- range $server := list "postgres" "nats" }}
        {{- with (get $.Values $server).tls.existingSecret }}
        {{- include "troth.secretVolume" (list (print $server "-ca") . (list "ca.crt")) | nindent 8 }}
        {{- end }}
        {{- end }}
        {{- include "troth.items" $.Values.extraVolumes | indent 8 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "troth.metadata" $it | nindent 2 }}
spec:
  selector: {{- include "troth.selector" $it | nindent 4 }}
  ports:
    - {name: http, port: 8470, targetPort: http}
---
{{ include "troth.disruptionBudget" $it }}
{{- end }}
