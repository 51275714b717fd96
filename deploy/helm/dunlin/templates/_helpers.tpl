{{/* The labels of a release's pods. */}}
{{- define "dunlin.labels" -}}
app.kubernetes.io/name: dunlin
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* A setting as its flag takes it. Numbers go through JSON, which writes no exponent. */}}
{{- define "dunlin.value" -}}
{{- if kindIs "slice" . }}{{ join "," . }}{{ else if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end }}

{{/* Refuses values with which no node could start. */}}
{{- define "dunlin.check" -}}
{{- $_ := required "set image to one that you built from deploy/docker/Dockerfile" .Values.image }}
{{- $_ := required "set region" .Values.region }}
{{- if .Values.core.replicas }}
  {{- $_ := required "cores need homeRegion" .Values.homeRegion }}
{{- else if not .Values.join }}
  {{- fail "a release with no cores needs join: the gossip addresses of some nodes in a region" }}
{{- end }}
{{- if or .Values.core.replicas .Values.tiering.replicas }}
  {{- $_ := required "cores and tiering nodes need storage.settings.cassandra" .Values.storage.settings.cassandra }}
{{- end }}
{{- if .Values.edge.replicas }}
  {{- $_ := required "edges need edge.domain" .Values.edge.domain }}
  {{- $_ := required "edges need edge.tlsSecret" .Values.edge.tlsSecret }}
  {{- if not (or (hasKey .Values.edge.secrets "token-secret") (hasKey .Values.edge.settings "jwks-url")) }}
    {{- fail "edges need edge.secrets.token-secret or edge.settings.jwks-url" }}
  {{- end }}
{{- end }}
{{- end }}
