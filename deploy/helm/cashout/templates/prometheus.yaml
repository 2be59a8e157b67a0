{{- define "cashout.prometheusMetadata" -}}
name: {{ quote .Release.Name }}
namespace: {{ quote .Release.Namespace }}
labels: {{ .Values.prometheus.labels | default dict | toJson }}
{{- end }}

{{- if .Values.prometheus.scrape }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "cashout.prometheusMetadata" . | nindent 2 }}
spec:
  # The jobs are cashout-quote and so on, whatever the release is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/part-of: cashout
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  podMetricsEndpoints:
    - {port: http, path: /metrics, interval: 15s}
{{- end }}

{{- if .Values.prometheus.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "cashout.prometheusMetadata" . | nindent 2 }}
spec:
  {{- $docs := .Values.prometheus.docsUrl | default "docs" | trimSuffix "/" }}
  {{- .Files.Get "alerts.yml" | replace "runbook_url: \"docs/" (printf "runbook_url: \"%s/" $docs) | nindent 2 }}
{{- end }}
