apiVersion: apps/v1
kind: DaemonSet
{{ include "gputally.metadata" (list . dict) }}
spec:
  selector:
    matchLabels:
      {{- include "gputally.selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        {{- include "gputally.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # gputally reads its configuration only at its start.
        checksum/config: {{ toYaml .Values.config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      # The driver names processes by their pids on the host.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 19835
        runAsGroup: 19835
        fsGroup: 19835
        seccompProfile:
          type: RuntimeDefault
      {{- if or .Values.host.stateDirectory .Values.host.kernelLog }}
      initContainers:
        {{- if .Values.host.stateDirectory }}
        # The kubelet makes a host path for root, and fsGroup does not apply to it.
        - name: own-state
          {{- include "gputally.helper" . | nindent 10 }}
          command: [chown, "19835:19835", /var/lib/gputally]
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/gputally}
        {{- end }}
        {{- if .Values.host.kernelLog }}
        - name: make-fifo
          {{- include "gputally.helper" . | nindent 10 }}
          command: [sh, -c, "test -p /run/kmsg/fifo || mkfifo -m 600 /run/kmsg/fifo"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kmsg, mountPath: /run/kmsg}
        {{- end }}
      {{- end }}
      containers:
        - name: gputally
          {{- include "gputally.image" . | nindent 10 }}
          args:
            - serve
            - --web.listen-address=:{{ .Values.port }}
            {{- if .Values.host.containerLogs }}
            # /var/log/pods is often closed to all but root, and adds nothing.
            - --path.pod-logs=/var/log/containers
            {{- end }}
            {{- if .Values.webConfigSecret }}
            - --web.config.file=/etc/gputally-web/web.yml
            {{- end }}
            {{- if not (or .Values.host.stateDirectory (dig "state" "directory" "" .Values.config)) }}
            - --state.directory=
            {{- end }}
            {{- if .Values.host.kernelLog }}
            - --path.kmsg=/run/kmsg/fifo
            {{- else if not (dig "path" "kmsg" "" .Values.config) }}
            - --path.kmsg=
            {{- end }}
          env:
            # The runtime acts on these, unseen by the device plugin and so by the scheduler.
            - name: NVIDIA_VISIBLE_DEVICES
              value: all
            - name: NVIDIA_DRIVER_CAPABILITIES
              value: utility,compute
          ports:
            - name: metrics
              containerPort: {{ .Values.port }}
          livenessProbe:
            {{- include "gputally.probe" (list . "/-/healthy") | nindent 12 }}
            periodSeconds: 30
          readinessProbe:
            {{- include "gputally.probe" (list . "/-/ready") | nindent 12 }}
            periodSeconds: 15
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/gputally, readOnly: true}
            - {name: run, mountPath: /run/gputally}
            {{- if .Values.webConfigSecret }}
            - {name: web, mountPath: /etc/gputally-web, readOnly: true}
            {{- end }}
            {{- if .Values.host.containerLogs }}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            {{- end }}
            {{- if .Values.host.passwd }}
            - {name: passwd, mountPath: /etc/passwd, readOnly: true}
            {{- end }}
            {{- if .Values.host.stateDirectory }}
            - {name: state, mountPath: /var/lib/gputally}
            {{- end }}
            {{- if .Values.host.kernelLog }}
            - {name: kmsg, mountPath: /run/kmsg, readOnly: true}
            {{- end }}
        {{- if .Values.host.kernelLog }}
        # Only a privileged container may open a host's device. cat ends when gputally restarts or
        # the kernel's buffer overruns; the next one starts again from the oldest record.
        - name: kernel-log
          {{- include "gputally.helper" . | nindent 10 }}
          command: [sh, -c, "while :; do cat /dev/kmsg >/run/kmsg/fifo; sleep 1; done"]
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            privileged: true
            readOnlyRootFilesystem: true
          # Read-only still lets a FIFO be written. gputally cannot swap it for a link either.
          volumeMounts:
            - {name: kmsg, mountPath: /run/kmsg, readOnly: true}
        {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "gputally.name" . }}
        - name: run
          emptyDir: {}
        {{- with .Values.host.stateDirectory }}
        - name: state
          hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}
        {{- end }}
        {{- if .Values.host.kernelLog }}
        - name: kmsg
          emptyDir: {}
        {{- end }}
        {{- with .Values.webConfigSecret }}
        - name: web
          secret:
            secretName: {{ quote . }}
            defaultMode: 0440
        {{- end }}
        {{- if .Values.host.containerLogs }}
        - name: container-logs
          hostPath: {path: /var/log/containers, type: Directory}
        {{- end }}
        {{- if .Values.host.passwd }}
        - name: passwd
          hostPath: {path: /etc/passwd, type: File}
        {{- end }}
