{{- if and (include "podsweep.webhook.enabled" .) .Values.webhook.certManager }}
{{- $name := print (include "podsweep.fullname" .) "-webhook" }}
{{- /* The certificate comes from an authority of its own, so that a renewal does not change what the API server has to trust. */}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "podsweep.metadata" (list . "webhook" "-webhook-self") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "podsweep.metadata" (list . "webhook" "-webhook-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: podsweep webhook CA
  duration: 87600h
  # With the same key, certificates from before and after its renewal are both trusted.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  secretName: {{ print $name "-ca" | quote }}
  issuerRef: {name: {{ print $name "-self" | quote }}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "podsweep.metadata" (list . "webhook" "-webhook-ca") | nindent 2 }}
spec:
  ca: {secretName: {{ print $name "-ca" | quote }}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "podsweep.metadata" (list . "webhook" "-webhook") | nindent 2 }}
spec:
  dnsNames: [{{ printf "%s.%s.svc" (include "podsweep.webhook.service" .) (include "podsweep.namespace" .) | quote }}]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  secretName: {{ include "podsweep.webhook.secret" . | quote }}
  issuerRef: {name: {{ print $name "-ca" | quote }}}
{{- end }}
