{{- range $name := list "quote" "commit" "notifier" "gateway" "feed" }}
{{- $service := list $ $name }}
{{- $own := index $.Values $name }}
{{- if $own.replicas }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cashout.metadata" $service | nindent 2 }}
spec:
  {{- if not (and $.Values.keda.enabled $own.maxReplicas) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "cashout.selector" $service | nindent 6 }}
  template:
    {{- include "cashout.pod" $service | nindent 4 }}
          args: [serve, {{ $name }}, --host, {{ quote $.Values.listenAddress }}, --port, "8080"]
          ports:
            - {name: http, containerPort: 8080}
          # /healthz passes while a dependency is down, so an outage restarts nothing.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if eq $name "gateway" }}
          # It stops listening at SIGTERM, so first let proxies learn that it is leaving.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "cashout.metadata" $service | nindent 2 }}
spec:
  maxUnavailable: 1
  # No replica is ready while Kafka or PostgreSQL is down. That must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "cashout.selector" $service | nindent 6 }}
{{- if eq $name "gateway" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "cashout.metadata" $service | nindent 2 }}
spec:
  selector:
    {{- include "cashout.selector" $service | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
{{- end }}
{{- end }}
