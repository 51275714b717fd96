# The seeds of gossip. A node must find the others before it can be ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-gossip
  labels: &labels
    {{- include "dunlin.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: *labels
  ports:
    - {name: gossip, port: 7946, targetPort: gossip}
    - {name: gossip-udp, port: 7946, targetPort: gossip-udp, protocol: UDP}
{{- if .Values.edge.replicas }}
{{- $names := list (printf "%s-edge" .Release.Name) }}
{{- range until (int .Values.edge.replicas) }}{{ $names = append $names (printf "%s-edge-%d" $.Release.Name .) }}{{ end }}
{{- range $index, $name := $names }}
---
# The first leads to any ready edge, and is where clients start. Each of the others leads to one.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels:
    {{- include "dunlin.labels" $ | nindent 4 }}
  annotations: {{ toJson $.Values.edge.service.annotations }}
spec:
  type: {{ $.Values.edge.service.type }}
  {{- if ne $.Values.edge.service.type "ClusterIP" }}
  # This keeps clients' addresses, which the limits before sign-in count by.
  externalTrafficPolicy: Local
  {{- end }}
  selector:
    {{- include "dunlin.labels" $ | nindent 4 }}
    app.kubernetes.io/component: edge
    {{- if $index }}
    statefulset.kubernetes.io/pod-name: {{ $name }}
  # A draining edge is not ready, and its sessions' datagrams must still reach it.
  publishNotReadyAddresses: true
    {{- end }}
  ports:
    - {name: https, port: 443, targetPort: https}
    {{- if $index }}
    - {name: webtransport, port: 443, targetPort: webtransport, protocol: UDP}
    {{- end }}
{{- end }}
{{- end }}
