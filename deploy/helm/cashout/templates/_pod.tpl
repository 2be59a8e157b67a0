{{/* Each of these takes (list $ NAME), where NAME is a service or "migrate". */}}

{{- define "cashout.selector" -}}
app.kubernetes.io/name: cashout-{{ last . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{/* No version is among them, so a new chart alone restarts no pod. */}}
{{- define "cashout.labels" -}}
{{ include "cashout.selector" . }}
app.kubernetes.io/part-of: cashout
{{- end }}

{{- define "cashout.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "cashout.labels" . | nindent 2 }}
{{- end }}

{{/* The pod's variables, as a JSON object of strings and references to Secrets. */}}
{{- define "cashout.env" -}}
{{- $values := (first .).Values }}
{{- $name := last . }}
{{- $env := dict }}
{{- range list $values.env (index $values $name).env }}
  {{- range $variable, $value := . }}
    {{- if kindIs "map" $value }}
      {{- $_ := set $env $variable $value }}
    {{- else if or (kindIs "invalid" $value) (eq (toString $value) "") }}
      {{- $_ := unset $env $variable }}
    {{- else if regexMatch "^CASHOUT_(DATABASE_URL|.+_(KEYS?|PASSWORD|SECRET|TOKEN))$" $variable }}
      {{- fail (printf "%s is a secret: give it as {secret: NAME, key: KEY}" $variable) }}
    {{- else }}
      {{- /* toString would write a million as 1e+06. */}}
      {{- $_ := set $env $variable (kindIs "string" $value | ternary $value (toJson $value)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range list "CASHOUT_KAFKA_BOOTSTRAP" "CASHOUT_DATABASE_URL" }}
  {{- if not (hasKey $env .) }}
    {{- fail (printf "set env.%s, or %s.env.%s" . $name .) }}
  {{- end }}
{{- end }}
{{- toJson $env }}
{{- end }}

{{/* A pod template. It ends inside the container, so that its user can add to that. */}}
{{- define "cashout.pod" -}}
{{- $values := (first .).Values }}
{{- $name := last . }}
{{- $own := index $values $name }}
{{- $repository := required "set image.repository: no image is published, so build and push the Dockerfile" $values.image.repository }}
{{- $tag := $own.imageTag | default $values.image.tag | default (first .).Chart.AppVersion }}
{{- $files := dict }}
{{- range list $values.files $own.files }}
  {{- range $entry, $source := . }}
    {{- $_ := set $files $entry $source }}
  {{- end }}
{{- end -}}
metadata:
  labels:
    {{- include "cashout.labels" . | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  restartPolicy: {{ eq $name "migrate" | ternary "Never" "Always" }}
  # A Service named cashout-* would otherwise add CASHOUT_* variables of its own.
  enableServiceLinks: false
  automountServiceAccountToken: false
  # A service exits within 15 seconds of SIGTERM.
  terminationGracePeriodSeconds: 30
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    {{- range $field, $id := $values.podSecurityContext }}
    {{ $field }}: {{ int64 $id }}
    {{- end }}
  {{- with $values.serviceAccountName }}
  serviceAccountName: {{ quote . }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- with $values.nodeSelector }}
  nodeSelector: {{ toJson . }}
  {{- end }}
  {{- with $values.tolerations }}
  tolerations: {{ toJson . }}
  {{- end }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "cashout.selector" $ | nindent 10 }}
    {{- end }}
  volumes:
    - name: tmp
      emptyDir: {sizeLimit: 16Mi}
    {{- range $entry, $source := $files }}
    - name: files-{{ $entry }}
      {{- if $source.secret }}
      secret: {secretName: {{ quote $source.secret }}}
      {{- else }}
      configMap: {name: {{ quote $source.configMap }}}
      {{- end }}
    {{- end }}
  containers:
    - name: {{ $name }}
      image: {{ printf "%s:%s" $repository $tag | quote }}
      # The last log line names a wrong setting.
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{ $own.resources | default $values.resources | toJson }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- range $entry, $_ := $files }}
        - {name: files-{{ $entry }}, mountPath: /etc/cashout/{{ $entry }}, readOnly: true}
        {{- end }}
      env:
        {{- range $variable, $value := include "cashout.env" . | fromJson }}
        - name: {{ quote $variable }}
          {{- if kindIs "map" $value }}
          valueFrom:
            secretKeyRef: {name: {{ quote $value.secret }}, key: {{ quote $value.key }}}
          {{- else }}
          {{- /* Kubernetes expands $(NAME), and reads $$ as one dollar sign. */}}
          value: {{ replace "$" "$$" $value | quote }}
          {{- end }}
        {{- end }}
{{- end }}
