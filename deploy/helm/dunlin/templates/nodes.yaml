{{- include "dunlin.check" . }}
{{- range $role := list "core" "tiering" "edge" }}
{{- $node := deepCopy (get $.Values $role) }}
{{- if ne $role "edge" }}{{ $node = mergeOverwrite (deepCopy $.Values.storage) $node }}{{ end }}
{{- $name := printf "%s-%s" $.Release.Name $role }}
{{- if $node.replicas }}
---
# A node's name is in its certificate, so its pod needs a name that lasts. It stores nothing.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: &labels
    {{- include "dunlin.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
spec:
  replicas: {{ $node.replicas }}
  serviceName: {{ $.Release.Name }}-gossip
  podManagementPolicy: Parallel
  # Shards and sessions settle before the next pod is replaced.
  minReadySeconds: 10
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      # A Service's variables could pass for DUNLIN_* settings.
      enableServiceLinks: false
      # An edge sleeps for 5 s, drains, and then has 20 s to stop.
      terminationGracePeriodSeconds: {{ add 30 ($node.drainSeconds | default 0) }}
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $node.nodeSelector }}
      tolerations: {{ toJson $node.tolerations }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dunlin
          image: {{ $.Values.image | quote }}
          args:
            - {{ $role }}
            - --credentials=/run/dunlin/credentials/$(POD_NAME)
            - --region={{ $.Values.region }}
            - --gossip=[$(POD_IP)]:7946
            - {{ printf "--join=%s" (prepend $.Values.join (printf "%s-gossip.%s.svc:7946" $.Release.Name $.Release.Namespace) | join ",") | quote }}
            - --ops-listen=[$(POD_IP)]:7422
            {{- if eq $role "core" }}
            - --listen=[$(POD_IP)]:7421
            - --home-region={{ $.Values.homeRegion }}
            {{- else if eq $role "edge" }}
            - --listen=[$(POD_IP)]:7420
            - --public-url=https://$(POD_NAME).{{ $node.domain }}
            - --tls-cert=/run/dunlin/tls.crt
            - --tls-key=/run/dunlin/tls.key
            - --drain-time={{ $node.drainSeconds }}s
            {{- end }}
            {{- range $flag, $value := $node.settings }}
            - {{ printf "--%s=%s" $flag (include "dunlin.value" $value) | quote }}
            {{- end }}
            {{- range $flag, $_ := $node.secrets }}
            - --{{ $flag }}-file=/run/dunlin/{{ $flag }}
            {{- end }}
            {{- range $flag, $_ := $node.files }}
            - --{{ $flag }}=/run/dunlin/{{ $flag }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: TMPDIR, value: /spool}
            - {name: DUNLIN_LOG_FORMAT, value: json}
          ports:
            - {name: ops, containerPort: 7422}
            - {name: gossip, containerPort: 7946}
            - {name: gossip-udp, containerPort: 7946, protocol: UDP}
            {{- if eq $role "core" }}
            - {name: relay, containerPort: 7421}
            {{- else if eq $role "edge" }}
            - {name: https, containerPort: 7420}
            - {name: webtransport, containerPort: 7420, protocol: UDP}
          # Load balancers stop sending it new clients before it starts to refuse them.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 2
            timeoutSeconds: 2
          # This asks about no dependency: a restart would not mend one.
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson $node.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # With a subPath, a running node would not see its secrets change.
            - {name: secrets, mountPath: /run/dunlin, readOnly: true}
            - {name: spool, mountPath: /spool}
      volumes:
        - name: spool
          emptyDir: {}
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- range $number := until (int $node.replicas) }}
              - secret:
                  name: {{ $name }}-{{ $number }}
                  items:
                    {{- range list "ca.crt" "node.crt" "node.key" "gossip.key" }}
                    - {key: {{ . }}, path: credentials/{{ $name }}-{{ $number }}/{{ . }}}
                    {{- end }}
              {{- end }}
              {{- if eq $role "edge" }}
              - secret:
                  name: {{ $node.tlsSecret }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              {{- end }}
              {{- range $flag, $secret := merge (dict) $node.secrets $node.files }}
              - secret:
                  name: {{ $secret }}
                  # There is a previous secret only during a rotation.
                  optional: {{ hasPrefix "previous-" $flag }}
                  items: [{key: {{ $flag }}, path: {{ $flag }}}]
              {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: &labels
    {{- include "dunlin.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: *labels
{{- end }}
{{- end }}
