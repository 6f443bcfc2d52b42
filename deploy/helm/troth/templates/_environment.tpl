{{/* A service's variables. It takes (list $ SERVICE). Each sees its own secrets alone. */}}
{{- define "troth.environment" -}}
{{- $ := first . -}}
{{- $name := last . -}}
{{- $own := get $.Values.services $name -}}
{{- $blobs := $.Values.blobs -}}
{{- if eq (empty $blobs.url) (empty $blobs.existingClaim) -}}
  {{- fail "Set either blobs.url or blobs.existingClaim." -}}
{{- end -}}
{{- if not (or $.Values.auth.staticTokens $.Values.auth.oidc $.Values.auth.oidcProviders) -}}
  {{- fail "Set auth.oidc, or leave auth.staticTokens on." -}}
{{- end -}}
- name: POD_IP
  valueFrom:
    fieldRef: {fieldPath: status.podIP}
{{ include "troth.secretVariable" (list $ "PGPASSWORD" (print "postgres-" $name)) }}
{{ include "troth.secretVariable" (list $ "NATS_PASSWORD" (print "nats-" $name)) }}
{{- if $.Values.auth.staticTokens }}
{{ include "troth.secretVariable" (list $ "TROTH_TOKENS" "tokens") }}
{{- end }}
{{- if eq $name "protocol-registry" }}
{{ include "troth.secretVariable" (list $ "TROTH_HOLDOUT_KEY" "holdout-key") }}
{{- end }}
{{- if eq $name "verdict" }}
- name: TROTH_WEBHOOKS
  valueFrom:
    secretKeyRef: {name: {{ $.Values.existingSecret | quote }}, key: webhooks, optional: true}
{{- end }}
{{- if and (eq $name "audit") (not (or $.Values.timestamps.url (hasKey $.Values.env "TROTH_TIMESTAMP_URL"))) }}
- name: TROTH_TIMESTAMP_URL
  valueFrom:
    secretKeyRef: {name: {{ $.Values.existingSecret | quote }}, key: timestamp-url, optional: true}
{{- end }}
{{- $role := printf "%s_%s" $.Values.postgres.database (replace "-" "_" $name) }}
{{- $plain := dict
  "TROTH_DATABASE_URL" (include "troth.databaseUrl" (list $ $role))
  "TROTH_NATS_URL" (include "troth.natsUrl" (list $ $name))
  "TROTH_BLOB_URL" ($blobs.url | default "file:///var/lib/troth/blobs")
  "TROTH_DRAIN_SECONDS" (include "troth.drainSeconds" .)
}}
{{- if eq $name "audit" }}
  {{- $_ := set $plain "TROTH_SIGNING_KEY_FILE" "/etc/troth/keys/signing-key" }}
  {{- $_ := set $plain "TROTH_STREAM_REPLICAS" $.Values.nats.replicas }}
  {{- $_ := set $plain "TROTH_TIMESTAMP_SECONDS" $.Values.timestamps.seconds }}
  {{- with $.Values.timestamps.url }}{{ $_ := set $plain "TROTH_TIMESTAMP_URL" . }}{{ end }}
{{- end }}
{{- if $.Values.nats.tls.existingSecret }}
  {{- $_ := set $plain "TROTH_NATS_CA_FILE" "/etc/troth/nats/ca.crt" }}
{{- end }}
{{- if include "troth.usesDask" . }}
  {{- $_ := set $plain "TROTH_DASK_ADDRESS" (include "troth.daskAddress" $) }}
  {{- $_ := set $plain "TROTH_DASK_CA_FILE" "/etc/troth/dask/ca.crt" }}
  {{- $_ := set $plain "TROTH_DASK_CERT_FILE" "/etc/troth/dask/tls.crt" }}
  {{- $_ := set $plain "TROTH_DASK_KEY_FILE" "/etc/troth/dask/tls.key" }}
{{- end }}
{{- if and (eq $name "protocol-registry") $.Values.sources }}
  {{- $_ := set $plain "TROTH_SOURCES" $.Values.sources }}
{{- end }}
{{- with $own.workers }}{{ $_ := set $plain "TROTH_WORKERS" . }}{{ end }}
{{- with $own.threads }}{{ $_ := set $plain "TROTH_THREADS" . }}{{ end }}
{{- with $.Values.auth.oidc }}
  {{- $_ := set $plain "TROTH_OIDC_ISSUER" .issuer }}
  {{- $_ := set $plain "TROTH_OIDC_AUDIENCE" .audience }}
  {{- $_ := set $plain "TROTH_OIDC_JWKS_URL" .jwksUrl }}
  {{- $_ := set $plain "TROTH_OIDC_ROLES_CLAIM" (.rolesClaim | default "groups") }}
  {{- $_ := set $plain "TROTH_OIDC_ROLES" .roles }}
{{- end }}
{{- with $.Values.auth.oidcProviders }}
  {{- $providers := list }}
  {{- range . }}
    {{- $renamed := dict "jwks_url" .jwksUrl "roles_claim" (.rolesClaim | default "groups") }}
    {{- $providers = append $providers (merge $renamed (omit . "jwksUrl" "rolesClaim")) }}
  {{- end }}
  {{- $_ := set $plain "TROTH_OIDC_PROVIDERS" $providers }}
{{- end }}
{{- range $variable, $value := mergeOverwrite $plain $.Values.env }}
- name: {{ $variable | quote }}
  {{- /* As JSON, a large number keeps its digits and does not become 1e+08. */}}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}
{{- end }}

{{/* It takes (list $ SERVICE). */}}
{{- define "troth.drainSeconds" -}}
{{- $ := first . -}}
{{- $scaled := and $.Values.keda.enabled (hasKey ($.Files.Get "files/topology.yaml" | fromYaml).jobs (last .)) -}}
{{- max $.Values.drainSeconds (ternary $.Values.keda.drainSeconds 0 $scaled) -}}
{{- end }}

{{/* Not empty for a service that sends work to Dask. It takes (list $ SERVICE). */}}
{{- define "troth.usesDask" -}}
{{- if has (last .) (list "protocol-registry" "backtest") }}{{ include "troth.daskAddress" (first .) }}{{ end -}}
{{- end }}
